import { createRoot } from 'react-dom/client'
import { adoptToken } from './api.ts'
import Trajectory from './trajectory/index.tsx'
import './theme.css'

adoptToken()
createRoot(document.getElementById('root') as HTMLElement).render(
  <Trajectory id={location.hash.slice(2)} revision={0} />,
)
