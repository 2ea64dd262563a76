// Sphinx's own weights. It matches words one by one, so "never stops" would rank each page with
// "stop" in a heading alike. A page with the whole phrase in a heading comes first.
var Scorer = {
  objNameMatch: 11,
  objPartialMatch: 6,
  objPrio: { 0: 15, 1: 5, 2: -5 },
  objPrioDefault: 0,
  title: 15,
  partialTitle: 7,
  term: 5,
  partialTerm: 2,

  score: ([page, , , , score]) => {
    const phrase = (new URLSearchParams(location.search).get("q") ?? "").trim().toLowerCase();
    const { alltitles, docnames } = Search._index;
    const inHeading = Object.entries(alltitles).some(
      ([heading, places]) =>
        heading.toLowerCase().includes(phrase) && places.some(([at]) => docnames[at] === page),
    );
    return phrase.includes(" ") && inHeading ? score + 20 : score;
  },
};
