// Scrolls `box` by 300 pixels a frame, and resolves to the 95th percentile of the seconds between frames.
async (box) => {
  const times = [];
  for (let frame = 0; frame <= 100; frame++) {
    box.scrollTop = box.scrollHeight / 2 + 300 * frame;
    times.push(await new Promise(requestAnimationFrame));
  }
  const gaps = times.slice(1).map((time, index) => time - times[index]);
  return gaps.sort((a, b) => a - b)[94] / 1000;
};
