// @ts-check
// The shapes of what the page shows but does not save. Most are answers from Python.

/** @import { Attachment, Desk, Label, Token, Tool } from "./state/types.js" */

/**
 * @typedef {object} Boot
 * @property {string} default_model
 * @property {string[]} models
 * @property {boolean} trusted
 * @property {Desk} blank
 * @property {string | null} file A fingerprint of the command line's file
 * @property {boolean} file_has_rows
 * @property {Tool[]} tools Those of `--tools`
 * @property {string | null} tools_fingerprint
 * @property {{name: string, label: string, tool: Tool}[]} functions
 * @property {{id: string, title: string}[]} examples
 * @property {Record<string, string>} exports
 * @property {string[]} languages
 */

/**
 * @typedef {object} Model
 * @property {string} name
 * @property {string} fingerprint Of its template and vocabulary
 * @property {string | null} fallback Why this is the pocket model and not the default
 * @property {string | null} toy
 * @property {string} template
 * @property {boolean} has_template
 * @property {boolean} has_channel
 * @property {string} raw_start
 * @property {number | null} context
 * @property {Record<string, number | null>} defaults
 * @property {Record<string, string | null>} lacks Why each feature cannot be used
 * @property {{text: string, id: number, part: string, meaning?: string}[]} controls
 */

/**
 * What the stream's pane draws: the next prompt, or a round's prompt and the tokens that followed it.
 * @typedef {object} Tokens
 * @property {unknown} version The same for as long as the prompt is
 * @property {Int32Array} ids
 * @property {Int32Array} marks
 * @property {number} length The prompt's
 * @property {string} text
 * @property {Map<number, Label>} labels
 * @property {Map<number, string>} dividers By position
 * @property {(position: number) => Token | undefined} sampled
 * @property {Attachment[]} attachments
 * @property {boolean} traced
 * @property {Desk} desk
 * @property {string} modelName
 * @property {number[]} [heat] How much each token is estimated to matter, from 0 to 3
 * @property {{ranges: number[][]}} [lit] In place of `state.lit`
 * @property {(count: number, id: number) => unknown} [fork] How to go on with another token, if not from a run
 * @property {string} [error]
 */

/**
 * The next prompt. `first` is the index of the message that the first card makes.
 * @typedef {Tokens & {
 *   inputs: unknown[], base?: string, changed?: number | null, first?: number, finished?: boolean, counts?: number[]
 * }} Stream
 */

/**
 * @typedef {object} Finding
 * @property {string} code
 * @property {string} severity
 * @property {string} lead
 * @property {string} rest
 * @property {number[] | null} tokens
 * @property {number | null} message
 * @property {string | null} fix
 * @property {number | null} [dismisses] The index of the desk's warning that it shows
 */

/**
 * @typedef {object} CardReview
 * @property {{reason: string} | null} thought
 * @property {string[][]} calls What is wrong with each
 * @property {string[]} results A note on each
 * @property {(number | null)[]} answers For each result, the index of the call that it answers
 * @property {(string | null)[]} sources For each call, what could answer it in place of a person
 */

/**
 * @typedef {object} Review
 * @property {Desk} desk
 * @property {Finding[]} findings
 * @property {{name: string, signature: string, tokens: number | null, function: string | null}[]} tools
 * @property {Record<number, CardReview>} cards
 */

/**
 * @typedef {object} Job
 * @property {AbortController} abort
 * @property {{text: string, done?: number, total?: number}} [status]
 * @property {string} [id] The server's name for it
 * @property {boolean} [began] Whether it has left the queue
 */

/**
 * @typedef {object} Notice
 * @property {string} text
 * @property {string} [details] Shown on request
 * @property {string[]} [items]
 * @property {string} [severity] A warning, unless this says otherwise
 * @property {unknown} [control] Drawn after the text
 * @property {[label: string, handler: () => unknown]} [action]
 * @property {() => boolean} [holds] It is shown only while this is true.
 * @property {(() => unknown) | null} [dismiss] Null if it cannot be dismissed
 */

/**
 * A file that the server holds as a list. A reload keeps only its `id`.
 * @typedef {object} OpenList
 * @property {string} id
 * @property {File} [file] What was uploaded
 * @property {(kind?: string) => Promise<void>} [again] Opens it anew, perhaps as another kind
 * @property {Record<string, string>} [columns] The user's column for each role
 * @property {FileRows["unnamed"]} [unnamed] What those were chosen from
 * @property {boolean} [isReopened] Whether it is the file of the list before it
 */

/**
 * A checked row. What follows `findings` is known only of a step.
 * @typedef {object} ListedRow
 * @property {number} number
 * @property {string} group
 * @property {string} preview
 * @property {number | null} tokens
 * @property {number | null} trained
 * @property {Finding[]} findings
 * @property {string | null} time
 * @property {number | null} first_byte_seconds
 * @property {number | null} seconds
 * @property {number | null} reply_tokens
 * @property {string | null} thought
 * @property {string} answer
 * @property {string[]} calls
 * @property {[content: string, tokens: number][]} context
 */

/** @typedef {{model: string, more: boolean, totals: string[], general: Finding[], problems: string[]}} ListFacts */

/**
 * @typedef {ListFacts & {name: string, kind: string, rows: ListedRow[], changed: boolean,
 *   max_length: number | null, unnamed: {cause: string, columns: string[], roles: string[]} | null}} FileRows
 */

/**
 * @typedef {ListFacts & {recording: string, steps: ListedRow[], kept: number, pending: number, passes_on: boolean,
 *   needs_key: boolean, file: string | null}} Traffic
 */

/** @typedef {{name: string, text: string, rows: number} | null} MendedFile */
/** @typedef {{report: Record<string, string[]>, mended: MendedFile, unmended: MendedFile}} Mended */

export {};
