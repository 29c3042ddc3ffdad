/** The polyfill's source, as `with { type: "text" }` imports it. */
declare module "web-streams-polyfill/dist/ponyfill.js" {
  const source: string;
  export default source;
}
