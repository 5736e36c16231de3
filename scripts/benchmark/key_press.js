// Resolves to the seconds from the next key press until `root` has been painted with one more "^".
(root) => {
  const count = () => root.textContent.split("^").length;
  const before = count();
  window.painted = new Promise((resolve, reject) => {
    setTimeout(reject, 120_000, new Error("The key press was never painted."));
    let pressed;
    addEventListener("beforeinput", (event) => (pressed = event.timeStamp), { once: true, capture: true });
    const observer = new MutationObserver(() => {
      if (count() <= before) return;
      observer.disconnect();
      requestAnimationFrame(() => setTimeout(() => resolve((performance.now() - pressed) / 1000)));
    });
    observer.observe(root, { subtree: true, childList: true, characterData: true });
  });
};
