import { createRoot } from 'react-dom/client'
import { restoreDrafts } from './chat/draft.ts'
import { ignoreRepeats } from './common/repeats.ts'
import { App } from './shell/app.tsx'
import './theme.css'
import './common/repeats.css'
import './shell/shell.css'
import './chat/chat.css'
import './text/text.css'
import './history/history.css'
import './review/review.css'

ignoreRepeats()
void restoreDrafts().then(() => createRoot(document.getElementById('root') as HTMLElement).render(<App />))
