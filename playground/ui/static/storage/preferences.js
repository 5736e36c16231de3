// @ts-check
// Small things that the browser remembers. Where site data is blocked, even naming `localStorage` throws.

/** @param {"localStorage" | "sessionStorage"} name */
function preferences(name) {
  /** @type {<Value>(use: (storage: Storage) => Value) => Value | null} */
  const attempt = (use) => {
    try {
      return use(globalThis[name]);
    } catch {
      return null;
    }
  };
  return {
    /** @param {string} key */
    get: (key) => attempt((storage) => storage.getItem(key)),
    /** @type {(key: string, value: string) => unknown} */
    set: (key, value) => attempt((storage) => storage.setItem(key, value)),
    clear: () => attempt((storage) => storage.clear()),
  };
}

export const browserPreferences = preferences("localStorage");
export const tabPreferences = preferences("sessionStorage");
