// The views of a fit of flows: the trips from or to one place, the hub, by their other end.

import { Explorer } from "explorer.js";
import { briefLabel, holders, levelNamed, levels, unitsOf } from "geography.js";
import { shapesOf } from "map/shapes.js";
import { number } from "numbers.js";
import { payload, unpackColumns } from "payload.js";
import { columnOf, sheetOf, sortedBy } from "sheet.js";

const [SHOWN, RESTORED, GROUND] = ["#1f5c99a0", "#d9731aa0", "#aab2b9"];
const [FRAMED, GROUND_RADIUS] = [0.95, 1];
// The most for the two largest flows. The first, often within the hub, may dwarf all others.
const RADII = [48, 22];
const ANYWHERE = -1;
const OTHER = { from: "to", to: "from" };

// Each end of a flow is the number of a place, counted through the levels.
const { origin, destination, unconverged, ...flows } = await unpackColumns(payload.flows);
const ends = { from: origin, to: destination };
const firstOf = levels.map((_, n) =>
  levels.slice(0, n).reduce((sum, { ids }) => sum + ids.length, 0),
);

/** The units of the origins come before those of the destinations. */
const isOnSide = (place, side) =>
  unitsOf(place).some((unit) => (unit < payload.origin_units ? "from" : "to") === side);

/** The hub's flows as a sheet for each level at their other end, and the row of their sum. */
function flowsOf(hub, direction) {
  const [own, others] = [ends[direction], ends[OTHER[direction]]];
  const [place, rows] = [firstOf[hub.level] + hub.area, new Map()];
  for (let row = own.indexOf(place); row >= 0; row = own.indexOf(place, row + 1))
    rows.set(others[row], row);
  const sheets = [];
  for (const level of payload.levels[OTHER[direction]]) {
    const found = levels[level].ids.map((_, area) => rows.get(firstOf[level] + area));
    const cells = Object.entries(flows).map(([name, all]) => [
      name,
      Float64Array.from(found, (row) => all[row] ?? NaN),
    ]);
    const sheet = sheetOf(
      level,
      Object.fromEntries(cells),
      found.some((row) => unconverged[row]),
    );
    sheets[level] = { ...sheet, areas: [...found.keys()].filter((area) => found[area] >= 0) };
  }
  return { sheets, total: rows.get(ANYWHERE) };
}

/** A few distant trips would otherwise shrink all the others to a blot. */
function nearestAreas(hub, { level, areas, cells: { mean } }) {
  const [shapes, middle] = [shapesOf[level], shapesOf[hub.level].shapes[hub.area]];
  const located = areas.filter((area) => shapes.has(area) && mean[area] > 0);
  const distance = (area) =>
    Math.hypot(shapes.shapes[area].left - middle.left, shapes.shapes[area].top - middle.top);
  let left = FRAMED * located.reduce((sum, area) => sum + mean[area], 0);
  return located
    .sort((a, b) => distance(a) - distance(b) || 0)
    .filter((area) => (left -= mean[area]) + mean[area] > 0);
}

function circlesOf(sheet) {
  const { mean, published } = sheet.cells;
  const sorted = sortedBy(columnOf(sheet, "mean"), sheet.areas);
  const scales = RADII.map((most, n) => most / Math.sqrt(Math.max(mean[sorted[n]] || 0, 10)));
  const radius = (trips) => Math.min(...scales) * Math.sqrt(trips);
  return {
    largest: mean[sorted[0]],
    colours: Array.from(mean, (trips, area) =>
      trips > 0 ? (published[area] > 0 ? SHOWN : RESTORED) : GROUND,
    ),
    radii: mean.map((trips) => (trips > 0 ? radius(trips) : GROUND_RADIUS)),
  };
}

function remarksOn(title, total, { areas, cells: { mean, published } }) {
  if (!areas.length) return [`${title} are not among this page's flows.`];
  const sum = (values, kept) => number(kept.reduce((all, area) => all + (values[area] || 0), 0));
  const shown = areas.filter((area) => published[area] > 0);
  const unseen = areas.filter((area) => !(published[area] > 0));
  const [estimate, lower, upper] = ["mean", "lower", "upper"].map((name) => flows[name][total]);
  const range = lower === upper ? "" : ` (${number(lower)} to ${number(upper)})`;
  return [
    estimate >= 0 && `${title} come to ${range && "about "}${number(estimate)}${range}.`,
    `Those listed add up to ${sum(published, shown)} as published.`,
    // A page without the small flows lacks most of the pairs that were published as 0.
    payload.least
      ? `Flows of up to ${number(payload.least)} are only in flows.parquet.`
      : `About ${sum(mean, unseen)} are in pairs that were not published above 0.`,
  ];
}

let last;

function viewOf({ hub = payload.hub, direction, level: name, place, sort, order }, change) {
  direction = direction === "to" ? "to" : "from";
  // A place that is found only at the other end turns the trips round. Turning them round keeps
  // the place, or else the smallest that holds it.
  if (change.hub && !isOnSide(hub, direction)) direction = OTHER[direction];
  const shown = [hub, ...holders(hub)].find((one) => isOnSide(one, direction)) ?? hub;
  const offered = payload.levels[OTHER[direction]];
  const level =
    offered.includes(levelNamed(name)) && !change.direction ? levelNamed(name) : offered[0];
  const key = [shown.level, shown.area, direction, level].join();
  if (key !== last?.key) {
    const { sheets, total } = flowsOf(shown, direction);
    const framed = shapesOf && { level, areas: nearestAreas(shown, sheets[level]) };
    last = { key, sheets, total, framed, ...circlesOf(sheets[level]) };
    if (change.hub || change.direction) place = undefined;
  }
  const { sheets, total, framed, colours, radii, largest } = last;
  const title = `Trips ${direction} ${briefLabel(shown)}`;
  const by = `${direction === "from" ? "destination" : "origin"} (${levels[level].words})`;
  return {
    choice: { direction, hub, level: levels[level].name, place, sort, order },
    sheets,
    level,
    layer: "mean",
    framed,
    scene: {
      level,
      colours,
      radii,
      outlined: [shown, place].filter(Boolean),
      legend: {
        title,
        subtitle: `Estimated trips by ${by}, as circles' areas${largest ? `, up to ${number(largest)}` : ""}`,
        key: [
          { colour: SHOWN, label: "published above 0" },
          { colour: RESTORED, label: "0 or not published" },
        ],
        unconverged: sheets[level].unconverged,
      },
    },
    list: { level, areas: sheets[level].areas, caption: `${title}, by ${by}` },
    labels: [
      [`${direction}_level`, levels[shown.level].name],
      [direction, levels[shown.level].ids[shown.area]],
    ],
    remarks: remarksOn(title, total, sheets[level]),
    disabled: { level: levels.filter((_, n) => !sheets[n]).map((one) => one.name) },
    offer: place && ["Show this place's own trips", () => explorer.choose({ hub: place })],
  };
}

const explorer = new Explorer({
  viewOf,
  places: ["hub", "place"],
  onFind: (hub) => explorer.choose({ hub }),
});
await explorer.followAddress();
