// The text within `selector` whose contrast is under WCAG's 4.5 to 1.
(selector) => {
  const channels = (colour) => colour.match(/[\d.]+/g).map(Number);
  const over = ([r, g, b, alpha = 1], ground) =>
    [r, g, b].map((value, i) => value * alpha + ground[i] * (1 - alpha));
  const ground = (element) =>
    element
      ? over(channels(getComputedStyle(element).backgroundColor), ground(element.parentElement))
      : [255, 255, 255];
  const linear = (v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4);
  const luminance = (colour) =>
    [0.2126, 0.7152, 0.0722].reduce((sum, weight, i) => sum + weight * linear(colour[i] / 255), 0);
  const contrast = (element) => {
    const behind = ground(element);
    const text = over(channels(getComputedStyle(element).color), behind);
    const [a, b] = [text, behind].map((colour) => luminance(colour) + 0.05);
    return Math.max(a / b, b / a);
  };
  const hasText = (element) =>
    [...element.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim());
  return [...document.querySelectorAll(`:is(${selector}), :is(${selector}) *`)]
    .filter((element) => hasText(element) && contrast(element) < 4.5)
    .map((element) => `${contrast(element).toFixed(1)}: ${element.outerHTML.slice(0, 80)}`);
}
