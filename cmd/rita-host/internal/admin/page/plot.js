// Small plots of samples over time. A sample is { time, ...values }.

export const longestSpan = 5 * 60_000;
const shortestSpan = 30_000;
// A longer silence is drawn as a gap, like a value that is not known.
export const longestStep = 10_000;

const width = 300, floor = 49, ceiling = 3;

// runs splits the samples into stretches in which key is known.
function runs(samples, key) {
  const all = [];
  samples.forEach((sample, i) => {
    if (sample[key] === undefined) return;
    const last = samples[i - 1];
    if (last?.[key] === undefined || sample.time - last.time > longestStep) all.push([]);
    all.at(-1).push(sample);
  });
  return all;
}

// plot draws key from zero to its peak, and secondKey, if it ever leaves zero,
// on the same scale. It gives the peak and the seconds that the plot spans.
export function plot(svg, samples, key, secondKey) {
  const end = samples.at(-1).time;
  const first = samples.find((sample) => sample[key] !== undefined);
  const span = Math.max(end - (first?.time ?? end), shortestSpan);
  const peakOf = (k) => Math.max(0, ...samples.map((sample) => sample[k] ?? 0));
  const peak = peakOf(key);

  const x = (sample) => (width * (1 - (end - sample.time) / span)).toFixed(1);
  const y = (value) => (floor - ((floor - ceiling) * value) / (peak || 1)).toFixed(1);
  // h0 makes a lone sample a dot.
  const trace = (run, k) => `M${run.map((sample) => `${x(sample)} ${y(sample[k])}`).join("L")}h0`;
  const draw = (k, close = () => "") => runs(samples, k).map((run) => trace(run, k) + close(run)).join("");

  const [area, line, second] = svg.children;
  area.setAttribute("d", draw(key, (run) => `V${floor}H${x(run[0])}Z`));
  line.setAttribute("d", draw(key));
  second?.setAttribute("d", peakOf(secondKey) > 0 ? draw(secondKey) : "");
  return { peak, seconds: span / 1000 };
}
