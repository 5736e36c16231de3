// @ts-check

/** A random name. `crypto.randomUUID` will not do: browsers withhold it over plain HTTP. */
export const newId = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);
