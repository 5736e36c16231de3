// @ts-check
// The microphone and the camera.

import { button, h } from "./dom.js";
import { set, state } from "./store.js";
import { attach, expectAudio } from "./uploads.js";

/** @type {{recorder: MediaRecorder, attached: Promise<void>} | null} */
let recording = null;
let asking = false;

/**
 * Gives `use` a device, which it must release. Does nothing while the browser is still being asked for one.
 * @type {(wanted: MediaStreamConstraints, name: string, use: (stream: MediaStream) => void) => Promise<void>}
 */
async function withDevice(wanted, name, use) {
  if (!navigator.mediaDevices) throw new Error(`The browser offers the ${name} only over HTTPS or on localhost.`);
  if (asking) return;
  asking = true;
  const stream = await navigator.mediaDevices.getUserMedia(wanted)
    .catch((error) => Promise.reject(new Error(`The ${name} cannot be used: ${error.message}.`)))
    .finally(() => (asking = false));
  use(stream);
}

/** @param {MediaStream} stream */
const release = (stream) => stream.getTracks().forEach((track) => track.stop());

/** @param {MediaStream} stream */
function record(stream) {
  const recorder = new MediaRecorder(stream);
  /** @type {Promise<BlobEvent>} */
  const recorded = new Promise((resolve) => (recorder.ondataavailable = resolve));
  const attached = recorded.then(({ data }) => {
    release(stream);
    recording = null;
    attach(null, [new File([data], "recording", { type: data.type })]);
    set();
  });
  recording = { recorder, attached };
  recorder.start();
  expectAudio();
  set();
}

export const isRecording = () => recording !== null;

addEventListener("beforeunload", (event) => isRecording() && event.preventDefault());

/** Resolves when what was recorded, if anything, is on its way to the composer. */
export function stopRecording() {
  recording?.recorder.stop();
  return recording?.attached;
}

export const startRecording = () => withDevice({ audio: true }, "microphone", record);

export const openCamera = () =>
  withDevice({ video: true }, "camera", (stream) => {
    // The user may have opened another dialog while the browser was asking.
    if (state.dialog) release(stream);
    else set({ dialog: { kind: "camera", stream, answer: () => release(stream) } });
  });

async function takePhoto() {
  const video = /** @type {HTMLVideoElement} */ (document.querySelector("dialog video"));
  if (video.readyState < video.HAVE_CURRENT_DATA) {
    await new Promise((resolve) => (video.onloadeddata = resolve)); // The camera is still starting.
  }
  const canvas = new OffscreenCanvas(video.videoWidth, video.videoHeight);
  canvas.getContext("2d")?.drawImage(video, 0, 0);
  set({ dialog: null });
  await attach(null, [new File([await canvas.convertToBlob({ type: "image/jpeg", quality: 0.95 })], "photo.jpg")]);
}

/** @param {{stream: MediaStream}} dialog */
export const cameraDialog = ({ stream }) => ({
  title: "Camera",
  body: h("video", { autoplay: true, playsinline: true, srcObject: stream }),
  actions: button("Take photo", takePhoto, { class: "primary" }),
});
