// Runs network.json with TensorFlow.js, and answers the requests that processes.py describes.

const post = async (path, body) => (await fetch(path, { method: "POST", body })).json();
const tell = (message) => post("/message", JSON.stringify(message));
const now = () => performance.now() / 1000;
const loadScript = (src) =>
  new Promise((onload, onerror) => document.head.append(Object.assign(document.createElement("script"), { src, onload, onerror })));

// TensorFlow.js takes its fast paths only when padding is named or a number.
function padding({ pads: [top, left, bottom, right] = [0, 0, 0, 0] }) {
  if ([left, bottom, right].every((side) => side === top)) return top || "valid";
  return [[0, 0], [top, bottom], [left, right], [0, 0]];
}

function convolution(layer, x) {
  const { filter, bias, activation, strides = 1, dilations = 1 } = layer;
  return { x, filter, bias, activation, strides, dilations, pad: padding(layer) };
}

const KERNELS = {
  Conv: (layer, x) => tf.fused.conv2d(convolution(layer, x)),
  Depthwise: (layer, x) => tf.fused.depthwiseConv2d(convolution(layer, x)),
  MaxPool: (layer, x) => tf.maxPool(x, layer.kernel_shape, layer.strides ?? 1, padding(layer)),
  GlobalAveragePool: (_, x) => tf.mean(x, [1, 2], true),
  Add: (_, x, y) => tf.add(x, y),
  Relu: (_, x) => tf.relu(x),
  Relu6: (_, x) => tf.relu6(x),
  Tanh: (_, x) => tf.tanh(x),
  Sigmoid: (_, x) => tf.sigmoid(x),
  Softmax: (_, x) => tf.softmax(x),
};

function channelsFirst({ data, shape: [, height, width, channels] }) {
  const area = height * width;
  return data.map((_, at) => {
    const image = at - (at % (area * channels));
    return data[image + (at % area) * channels + Math.floor((at - image) / area)];
  });
}

async function main() {
  const flags = await (await fetch("flags.json")).json();
  const network = await (await fetch("network.json")).json();
  const floats = new Float32Array(await (await fetch("arrays.bin")).arrayBuffer());
  const values = ({ start, shape }) => floats.subarray(start, start + shape.reduce((a, b) => a * b));
  const tensor = (stored) => tf.tensor(values(stored), stored.shape);

  const began = now();
  await loadScript("tf-core.min.js");
  await loadScript("tf-backend-webgl.min.js");
  tf.enableProdMode();
  for (const [name, value] of Object.entries({ WEBGL_CPU_FORWARD: false, ...flags })) tf.env().set(name, value);
  if (!(await tf.setBackend("webgl"))) throw new Error("Chromium has no WebGL");
  for (const layer of network.layers) for (const name of ["filter", "bias"]) layer[name] &&= tensor(layer[name]);

  function frame() {
    let outputs;
    tf.tidy(() => {
      const maps = { [network.layers[0].sources[0]]: tensor(network.input) };
      for (const layer of network.layers)
        maps[layer.name] = KERNELS[layer.kind](layer, ...layer.sources.map((name) => maps[name]));
      outputs = network.outputs.map((name) => ({ data: maps[name].dataSync(), shape: maps[name].shape }));
    });
    return outputs;
  }

  let outputs = frame();
  const seconds = now() - began;
  const gl = tf.backend().gpgpu.gl;
  const device = gl.getParameter(gl.getExtension("WEBGL_debug_renderer_info").UNMASKED_RENDERER_WEBGL);
  if (device.includes("SwiftShader")) throw new Error(`Chromium is not on the system's driver: ${device}`);

  for (let request = await tell({ seconds, device }); request; ) {
    const times = Array.from({ length: request.frames }, () => {
      const start = now();
      outputs = frame();
      return now() - start;
    });
    if (request.outputs) await post("/outputs", new Blob(outputs.map(channelsFirst)));
    request = await tell({ times });
  }
}

main().catch((error) => tell({ error: String(error) }));
