// One search result, with why it ranked.

import { h } from "../lib/dom.js";
import { heading, whereabouts } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { markdown } from "../lib/markdown.js";
import { openDocument } from "../lib/reader.js";
import { meter } from "../lib/widgets.js";

const LANE_NAMES = { dense: "Meaning", sparse: "Keywords" };
const SNIPPET = 300;
const LEAD_IN = 80;
const WORD = /([\p{L}\p{N}]+)/u;
const COMMON = new Set(
  "the and for are was how who what when where which why does can with from that this".split(" "),
);

function plainText(content) {
  const blocks = markdown(content);
  const body = blocks.filter((block) => !/^H\d$/.test(block.tagName));
  const holder = h("div", body.length ? body : blocks);
  for (const part of holder.querySelectorAll("p, pre, td, th, h3, h4, h5, h6")) part.append(" ");
  return holder.textContent.replace(/\s+/g, " ").trim();
}

/** The stretch of text where the query's words first occur, with those words marked. */
function snippet(content, query) {
  const stems = query
    .toLowerCase()
    .split(WORD)
    .filter((word, position) => position % 2 && word.length > 2 && !COMMON.has(word))
    .map((word) => word.replace(/(?<=.{4})(ing|ed|es|s|e)$/, ""));
  const matches = (word) => stems.some((stem) => word.toLowerCase().startsWith(stem));
  const text = plainText(content);
  const first = text.indexOf(text.split(WORD).find(matches) ?? "");
  const start = first > SNIPPET / 2 ? text.lastIndexOf(" ", first - LEAD_IN) + 1 : 0;
  const isCut = start + SNIPPET < text.length;
  const stretch = text.slice(start, start + SNIPPET);
  const words = (isCut ? stretch.replace(/ \S{0,30}$/, " ") : stretch).split(WORD);
  return [
    start > 0 && "… ",
    words.map((word) => (matches(word) ? h("mark", word) : word)),
    isCut && "…",
  ];
}

const scoreView = (name, score) =>
  h("div", h("span", name), meter(score), h("span", score.toFixed(2)));

export function hitView({ id, score, content, metadata }, all, query) {
  const lanes = Object.entries(metadata.lane_scores);
  const linker = all.find((hit) => hit.id === metadata.linked_from);
  const open = () => openDocument(metadata.document_id, [id], content);
  return h(
    "li.hit.card",
    h(
      "div.grow",
      h("h2", h("button.cover", { onclick: open }, heading(metadata))),
      h("small.soft", whereabouts(metadata)),
      h("p", snippet(content, query)),
      metadata.linked_from &&
        h(
          "small.linked",
          icon("graph"),
          "Linked from ",
          linker ? heading(linker.metadata) : "another result",
        ),
    ),
    h(
      "div.scores",
      scoreView("Score", score),
      lanes.map(([lane, value]) => scoreView(LANE_NAMES[lane], value)),
    ),
  );
}
