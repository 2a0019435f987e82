import { createRoot } from 'react-dom/client'
import { restoreDrafts } from './chat/draft.ts'
import { tokenInAddress } from './common/api.ts'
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
// A new address from `reins web` may be pasted into a tab that is already open.
addEventListener('hashchange', () => tokenInAddress() !== undefined && location.reload())
void restoreDrafts().then(() => createRoot(document.getElementById('root') as HTMLElement).render(<App />))
