// @ts-check
// The shapes of the user's work. All of it is plain data that is replaced, never changed in place.

/**
 * A text, a picture or a clip. Keys that came with it from a file stay on it.
 * @typedef {{type: string, text?: string, url?: string | null, name?: string | null, [key: string]: unknown}} Part
 */

/** @typedef {{name: string, arguments: string, id?: string | null, rest?: string}} Call */
/** @typedef {{name: string | null, text: string, plain_text?: boolean | null, rest?: string}} Result */
/** @typedef {{raw: string, position: number, message: string, repair: Call | string | null}} Malformed */
/** @typedef {{text: string, answer: string, saved: string}} Tool */

/**
 * One message. JSON that a person can edit is held as text, as ui/cards.py explains.
 * @typedef {object} Card
 * @property {string} id Stays the same through edits. No two cards of the shown branch share one.
 * @property {string} role
 * @property {Part[]} parts
 * @property {string} thought
 * @property {boolean} [thinks] Whether the thought's box is shown even while it is empty
 * @property {Call[]} calls
 * @property {Result[]} results
 * @property {Malformed[]} malformed
 * @property {string} rest The message's other keys
 */

/**
 * All that a conversation has besides its messages. The keys are those of Python's `EditorState`.
 * @typedef {object} Setup
 * @property {Card} system
 * @property {boolean} system_on
 * @property {Card} draft The composer
 * @property {string} think
 * @property {string} low_instruction
 * @property {Tool[]} tools
 * @property {boolean} tools_on
 * @property {boolean | null} preserve_thinking
 * @property {boolean | null} sanitize_control_tokens
 * @property {boolean | null} add_generation_prompt
 * @property {number | null} max_soft_tokens
 * @property {boolean} empty_thought
 * @property {string} raw
 * @property {boolean} raw_on
 * @property {boolean} raw_is_ids
 * @property {Record<string, number | null>} settings
 * @property {{kind: string, text: string}} opening The words with which a reply must begin
 * @property {string} request An opened request's other settings
 * @property {string} rest An opened conversation's other keys
 * @property {string} [training] What an opened row of a dataset says beside its messages, such as its labels
 * @property {unknown} [listed] The findings for which a row was listed, which hold while it is unedited
 * @property {unknown[]} warnings About the file that was opened. Python says which of them still hold.
 */

/**
 * What Python is sent and sends: the setup, and the messages of the shown branch alone.
 * @typedef {Setup & {cards: Card[]}} Desk
 */

/** @typedef {[text: string, kind: string]} Label */
/** @typedef {{message: number, medium: number, start: number, count: number}} Attachment */

/**
 * The tokens that a round was given.
 * @typedef {object} Prompt
 * @property {Int32Array} ids
 * @property {Int32Array} marks
 * @property {Record<number, Label>} labels
 * @property {string} text
 * @property {string} divider What stands between the prompt and the generated tokens
 * @property {boolean} traced
 * @property {Attachment[]} attachments
 * @property {string} model
 * @property {Desk} desk What it was rendered from
 */

/**
 * @typedef {object} Token
 * @property {number} id
 * @property {string} text
 * @property {number} marks
 * @property {number | null} probability
 * @property {[id: number, probability: number][]} alternatives
 * @property {string} about
 */

/**
 * One stretch of generation. A reply has a further round after each set of tool results.
 * @typedef {object} Round
 * @property {Card[]} cards The version's messages when the round began
 * @property {Prompt} prompt
 * @property {{tokens: Token[], labels: Record<number, Label>}} output
 * @property {number} reused How many of the prompt's tokens came from the cache
 */

/**
 * What a model said, and how. One that was opened, and not generated here, has only what its source held.
 * @typedef {object} Reply
 * @property {string} id
 * @property {Round[]} rounds
 * @property {string | null} thought
 * @property {string} html The answer, made safe in ui/markdown.py
 * @property {string[]} [called] The tools that an opened reply calls
 * @property {string} [model]
 * @property {Record<string, number | null>} [settings]
 * @property {string | null} [ending] Missing while it runs, and if the page was closed meanwhile
 * @property {boolean} [unfinished]
 * @property {string | null} [figures]
 * @property {string | null} [error]
 * @property {string | null} [pause] Why it waits for a person
 * @property {string[]} [notices]
 * @property {import("../types.js").Finding[]} [findings] Those of a reply that was opened
 */

/**
 * One version of one place in a conversation. It is one of three things:
 * - a message that was typed or opened: one card, and no `reply`;
 * - a reply: any number of cards, which hold the model's words exactly as `reply` has them;
 * - a gap, with neither, which keeps the other versions of something that was deleted or undone.
 * @typedef {object} Version
 * @property {string} id
 * @property {Card[]} cards
 * @property {Reply | null} reply
 * @property {boolean} [isStale] Whether it is part of a reply whose message before it has been edited
 * @property {Branch[]} earlier The other versions of this place, each with all that followed it
 * @property {Branch[]} later
 */

/**
 * A path through the tree. The first version of a hidden branch has no others of its own: the shown one holds them.
 * @typedef {Version[]} Branch
 */

/**
 * @typedef {object} Conversation
 * @property {string} id
 * @property {Setup} setup
 * @property {Branch} branch The shown branch, from which the rest of the tree hangs
 * @property {Branch} rawReplies The replies to the raw prompt, as versions of a single place
 * @property {string | null} rawFilled What Raw was last filled with. Any other raw prompt is the user's own.
 * @property {{name: string, insteadOf: string} | null} model Chosen in place of the server's default
 * @property {{name: string | null, fingerprint?: string | null} | null} madeWith The model that a link or IDs came from
 * @property {string} [fileName] Of the file that it was opened from
 * @property {string} [label] What stood beside its link when that was pasted, such as a learner's name
 * @property {string} [linkKey] Tells whether that link was pasted before
 * @property {string | null} lesson
 * @property {{version: string, met: boolean[], isOwn?: boolean, undone?: number}} [ticks] The goals that were met
 *   when its link was made, or all of them if it had ever been solved. `undone` counts those that no longer were.
 * @property {string} [lessonStart] The fingerprint of what that lesson opened
 * @property {{list: string, number: number, noun?: string}} [row] The row of a list that it was opened from
 */

/**
 * The conversation with its history, and which of its replies is in view.
 * @typedef {object} Editor
 * @property {Conversation} conversation
 * @property {Conversation[]} past
 * @property {Conversation[]} future
 * @property {string | null} group The last step's. Consecutive steps of one group are undone together.
 * @property {string | null} selected A version's ID. Without one, the last version is selected.
 * @property {boolean} showRun Whether the stream shows the selected version's run, and not the next prompt
 * @property {{id: string, tree: "branch" | "rawReplies", before: Conversation} | null} running
 */

export {};
