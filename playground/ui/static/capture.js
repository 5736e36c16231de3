// The microphone and the camera.

import { button, h, link } from "./dom.js";
import { attach } from "./media.js";
import { call } from "./server.js";
import { set } from "./store.js";

let recorder = null;

async function device(wanted, name) {
  if (!navigator.mediaDevices) throw new Error(`The browser offers the ${name} only over HTTPS or on localhost.`);
  return navigator.mediaDevices.getUserMedia(wanted).catch((error) => {
    throw new Error(`The ${name} cannot be used: ${error.message}.`);
  });
}

const release = (stream) => stream.getTracks().forEach((track) => track.stop());

async function record() {
  const stream = await device({ audio: true }, "microphone");
  recorder = new MediaRecorder(stream);
  recorder.ondataavailable = ({ data }) => {
    release(stream);
    recorder = null;
    set();
    return attach("draft", [new File([data], "recording")]);
  };
  recorder.start();
  call("expect_audio");
  set();
}

export const recordButton = (props) =>
  recorder ? link("■ Stop recording", () => recorder.stop(), { class: "link bad" }) : link("Record", record, props);

export async function openCamera() {
  const stream = await device({ video: true }, "camera");
  set({ dialog: { kind: "camera", answer: () => release(stream) } });
  queueMicrotask(() => (document.querySelector("dialog video").srcObject = stream));
}

async function takePhoto() {
  const video = document.querySelector("dialog video");
  if (!video.videoWidth) return;
  const canvas = new OffscreenCanvas(video.videoWidth, video.videoHeight);
  canvas.getContext("2d").drawImage(video, 0, 0);
  document.querySelector("dialog").close();
  await attach("draft", [new File([await canvas.convertToBlob({ type: "image/jpeg", quality: 0.95 })], "photo.jpg")]);
}

export const cameraDialog = () => ({
  title: "Camera",
  body: h("video", { autoplay: true, playsinline: true }),
  actions: button("Take photo", takePhoto, { class: "primary" }),
});
