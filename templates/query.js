// How the rows of a table are ordered and filtered. Nothing here touches the page.
//
// A value, as rfreport/report/sortable.py writes it, is null if unknown, else a flag, text or a figure. A figure is a
// number, a list of one for each axis, `{low, high}` if it varies by position, or `{high}` if it is an upper bound.
const query = (() => {
  const NO = 0, MAYBE = 1, YES = 2;
  const POWERS = { "": 0, k: 3, m: 6, g: 9, b: 9, t: 12, p: 15 };
  const FLAGS = new Map([["yes", true], ["true", true], ["no", false], ["false", false]]);
  const RELATION = /\s*(<=|>=|!=|==|[<>=≤≥≠])\s*/;
  const PLAIN_RELATIONS = { "≤": "<=", "≥": ">=", "≠": "!=", "==": "=" };
  const NUMBER = /^(-?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?|-?\.\d+)(?:e(-?\d+))?([kmgbtp]?)$/;
  const naturally = new Intl.Collator("en", { numeric: true });

  // Counts that a number cannot hold come as digits.
  const exact = (value) => (typeof value === "string" && /^-?\d{16,}$/.test(value) ? BigInt(value) : value);
  const isNumber = (value) => typeof value === "number" || typeof value === "bigint";
  const axesOf = (figure) => [figure].flat().map(exact);
  const highest = (value) => axesOf(value?.high ?? value);
  const lowest = (value) => (value?.high === undefined ? axesOf(value) : axesOf(value.low ?? 0));

  // Ordering.

  function compare(a, b) {
    if (typeof a === "string" && typeof b === "string") return naturally.compare(a, b);
    return (typeof a === "string") - (typeof b === "string") || (a > b) - (a < b);
  }

  function compareLists(a, b) {
    const orders = a.map((item, index) => compare(item, b[index] ?? b.at(-1)));
    return orders.find(Boolean) ?? (b.length > a.length ? -compareLists(b, a) : 0);
  }

  // A figure goes by its largest axis, then its next largest. Unknowns come last in both directions.
  function sorted(rows, columns, column, sign) {
    const places = (column.order.length ? column.order : [column.key]).map((key) => columns.findIndex((it) => it.key === key));
    const keyOf = (value) => (column.kind === "text" ? [value] : highest(value)).filter((it) => it !== null).sort((a, b) => compare(b, a));
    const keyed = rows.map((row) => ({ row, key: places.flatMap((place) => keyOf(row.values[place])) }));
    const known = keyed.filter(({ key }) => key.length).sort((a, b) => sign * compareLists(a.key, b.key));
    return [...known, ...keyed.filter(({ key }) => !key.length)].map(({ row }) => row);
  }

  // Filtering.

  // `400`, `1,024`, `2.5e9` or `5g`; undefined if it is no number.
  function numberIn(text) {
    const [, digits, exponent = 0, prefix] = text.match(NUMBER) ?? [];
    if (!digits) return undefined;
    const plain = digits.replaceAll(",", "");
    const power = Number(exponent) + POWERS[prefix];
    return !power && typeof exact(plain) === "bigint" ? exact(plain) : Number(`${plain}e${power}`);
  }

  // One number for all axes, or one for each, as in `30x40`.
  function numbersIn(text, unit) {
    const bare = unit && text.endsWith(unit) ? text.slice(0, -unit.length) : text;
    const numbers = bare.split(/[x×]/).map(numberIn);
    return numbers.includes(undefined) ? undefined : numbers;
  }

  // Whether a relation holds for all, some or none of the figures from `low` to `high`.
  function onSpan(low, high, relation, limit) {
    if (high === null) return MAYBE;
    const [always, ever] = {
      "<": [high < limit, low < limit],
      "<=": [high <= limit, low <= limit],
      ">": [low > limit, high > limit],
      ">=": [low >= limit, high >= limit],
      "=": [low >= limit && high <= limit, low <= limit && high >= limit],
    }[relation];
    return always ? YES : ever ? MAYBE : NO;
  }

  function onFigure(value, relation, limits) {
    const [lows, highs] = [lowest(value), highest(value)];
    if (highs.some((it) => it !== null && !isNumber(it))) return NO;
    if (limits.length > 1 && highs.length > 1 && limits.length !== highs.length) return NO;
    const length = Math.max(lows.length, highs.length, limits.length);
    const verdicts = Array.from({ length }, (_, axis) => {
      const [low, high, limit] = [lows, highs, limits].map((each) => each[each.length > 1 ? axis : 0]);
      return onSpan(low, high, relation, limit);
    });
    // With a limit for each axis, one that fails decides. With one limit, axes that disagree match in part.
    return limits.length > 1 || new Set(verdicts).size === 1 ? Math.min(...verdicts) : MAYBE;
  }

  const asWord = (value) => FLAGS.get(String(value).toLowerCase()) ?? String(value).toLowerCase();

  // The test of one column's value, or else a sentence on why there is none.
  function valueTest(column, relation, text) {
    if (relation === "!=") {
      const equals = valueTest(column, "=", text);
      return typeof equals === "string" ? equals : (value) => YES - equals(value);
    }
    const limits = ["figure", "either"].includes(column.kind) && numbersIn(text, column.unit);
    const isSameWord = (value) => relation === "=" && asWord(value) === asWord(text);
    if (limits) return (value) => (isSameWord(value) ? YES : onFigure(value, relation, limits));
    if (column.kind === "figure") return `${column.key} takes a number, such as 400, 2.5M or 30x40`;
    if (relation !== "=") return `${column.key} takes ${column.kind === "either" ? "a number, or else " : ""}= or !=`;
    if (column.kind === "flag" && !FLAGS.has(text)) return `${column.key} is yes or no`;
    return (value) => (value === null ? MAYBE : isSameWord(value) ? YES : NO);
  }

  // A sweep's parameter keeps its name, even where that is another name of a figure.
  function columnNamed(name, columns) {
    const named = (test) => columns.find((column) => column.key && test(column));
    const lower = name.toLowerCase();
    return named((it) => it.key === name) ?? named((it) => it.key.toLowerCase() === lower) ?? named((it) => it.also.includes(lower));
  }

  function limitTest(term, columns) {
    const [name, relation, typed, ...rest] = term.split(RELATION);
    if (!name || !typed || rest.length) return "a limit is a name, a sign and a value, as in field>=400";
    const text = typed.replaceAll('"', "").toLowerCase();
    let column = columnNamed(name, columns);
    if (!column) return `the names are ${columns.map((it) => it.key).filter(Boolean).join(", ")}`;
    // `field>100ms` is about the column that has the field in that unit.
    if (column.key === "field" && /m[sm]$/.test(text)) column = columnNamed(text.slice(-2), columns) ?? column;
    const [test, place] = [valueTest(column, PLAIN_RELATIONS[relation] ?? relation, text), columns.indexOf(column)];
    return typeof test === "string" ? test : (row) => test(row.values[place]);
  }

  // Spaces part the terms, but not those in quotes, around a sign or before a unit.
  function termsIn(text) {
    const tight = text
      .replace(new RegExp(`("[^"]*")|${RELATION.source}`, "g"), (_, quoted, relation) => quoted ?? relation)
      .replace(/([<>=≤≥≠][-\d.,x]+) +([kmgtp]?b|[kmgtp]|ms|mm|px|%)(?=[\s,]|$)/gi, "$1$2");
    const terms = (tight.match(/(?:"[^"]*"|\S)+/g) ?? []).map((term) => (RELATION.test(term) ? term.replace(/[,;]$/, "") : term));
    const hasLimit = terms.some((term) => RELATION.test(term));
    return terms.filter((term) => !(hasLimit && /^(and|&&?|,)$/i.test(term)));
  }

  // Every term must hold: a word somewhere in the row's text, or a limit. One that cannot be read is left out.
  function filter(text, columns, rows) {
    const tests = [];
    const problems = [];
    for (const term of termsIn(text)) {
      const word = term.replace(/^"(.*)"$/, "$1").toLowerCase();
      const hasWord = (row) => (row.text.includes(word) ? YES : NO);
      const test = RELATION.test(term) && !term.startsWith('"') ? limitTest(term, columns) : hasWord;
      if (typeof test !== "string") tests.push(test);
      else if (rows.some(hasWord)) tests.push(hasWord);
      else problems.push(`“${term}” is left out: ${test}.`);
    }
    const verdict = (row) => tests.reduce((least, test) => least && Math.min(least, test(row)), YES);
    return { verdict, problems, isEmpty: !tests.length };
  }

  return { NO, MAYBE, YES, exact, isNumber, sorted, filter };
})();
