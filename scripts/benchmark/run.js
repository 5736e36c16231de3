// Resolves to the seconds from the next click until `figures` has been painted with a finished run's speed.
(figures) => {
  window.ended = new Promise((resolve, reject) => {
    setTimeout(reject, 120_000, new Error("The run never ended."));
    let clicked;
    addEventListener("click", (event) => (clicked = event.timeStamp), { once: true, capture: true });
    new MutationObserver(() => {
      if (!figures.textContent.includes("tokens/s")) return;
      requestAnimationFrame(() => setTimeout(() => resolve((performance.now() - clicked) / 1000)));
    }).observe(figures, { subtree: true, childList: true, characterData: true });
  });
};
