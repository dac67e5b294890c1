"""Each column's role: from the user, else from the layout, else from its heading and its cells."""

import re
from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import scipy

from nestcount.readers import headings, times
from nestcount.readers.export import PLACES, STUDY, TOTAL, WHOLE_STUDY, Role
from nestcount.readers.headings import Holds, names_areas, names_counts, parse
from nestcount.readers.keys import (
    NO_AREAS,
    determines,
    groups_of,
    holds_labels,
    is_area,
    settle_labels,
)
from nestcount.readers.table import SURVEY, Column, Table, only_summaries
from nestcount.readers.words import Kind, fold, is_total, matches, some
from nestcount.study.errors import unknown_name

_MORE_THAN_SLIPS = 20
_TELLING_ROWS = 8
_MOST_NAMED = 12
_SMALL = 5
# The chance that a table of counts is taken to have a column of flags is less than this.
_TOO_EVEN = 0.05
# Projected coordinates are larger than this.
_LEAST_METRES = 10_000
# A variable has most of its values in most areas, which a column of counts has not.
_CROSSED = 0.6
_FINER_TIMES = {"month": "{} {}", "quarter": "{} Q{}", "qtr": "{} Q{}", "week": "{} W{}"}


def chosen_role(heading: str, chosen: Mapping[str, str]) -> Role | None:
    """An exact name beats a pattern, and a later pattern an earlier one."""
    fitting = [name for name in chosen if matches(heading, name)]
    exact = [name for name in fitting if fold(name) == fold(heading)]
    return role_named(chosen[(exact or fitting)[-1]]) if fitting else None


def role_named(text: str) -> Role:
    if fold(text) not in list(Role):
        raise unknown_name("role", text, map(str, Role))
    return Role(fold(text))


def has_areas_across(table: Table, chosen: Mapping[str, Role]) -> bool:
    """Whether rows of times or classes have a column for each area, as its heading shows."""
    first, *others = table.columns
    if table.stacked or table.having(*PLACES) or not set(PLACES).isdisjoint(chosen.values()):
        return False
    named = [x for x in others if is_area(x.heading) and not (x.kinds == Kind.TEXT).all()]
    classes = first.is_headed(headings.CLASSES) or headings.is_date(first.heading)
    return classes and 2 * len(named) > len(others) > 2


def assign(table: Table, chosen: Mapping[str, Role], at_risk: bool = False) -> None:
    """Give every column a role. With `at_risk`, a column of populations is the one to count."""
    named = _choose(table, chosen)
    transposed = any(chosen.get(name) in PLACES for name in table.columns[-1].classes)
    undecided = table.having(None)
    if not table.stacked:
        _infer(table, named, at_risk, transposed)
    if at_risk and (populations := table.having(Role.POPULATION)):
        for column in table.having(Role.COUNT, Role.POPULATION):
            column.role = Role.COUNT if column in populations else Role.IGNORE
    if not table.having(Role.COUNT):
        raise table.error(
            'no column under this header holds counts. Name one with --column "NAME=count".'
        )
    _refuse_unpaired(table, table.having(Role.COUNT), table.having(Role.POPULATION))
    if not (table.from_tablebuilder or transposed):
        settle_labels(table)
    if unused := [x.heading for x in undecided if x.role == Role.IGNORE and _is_missed(x)]:
        table.notes.append(
            f"what seems to be no count was left out: {some(unused, _MOST_NAMED)}. To use such a "
            'column, give --column "NAME=count" or another role.'
        )


def _is_missed(column: Column) -> bool:
    """Whether an ignored column may have said something. Flags and kinds of area were read."""
    read = _is_flag(column) or column is column.table.kinds_of_area
    return bool((column.values > 1).any()) or (column.size > 1 and not read)


def _choose(table: Table, chosen: Mapping[str, Role]) -> list[Column]:
    """Apply the user's roles, and return the counts named, if they are to be the only ones.

    Areas that the user names replace the layout's. So do counts, unless they only add to several.
    """
    given = {x: role for x in table.columns if (role := chosen_role(x.heading, chosen))}
    counts = [column for column, role in given.items() if role == Role.COUNT]
    free = table.having(None)
    suspect = (
        {*_measurements(free), *_maybe_measured(free), *filter(_is_flag, free)} if counts else ()
    )
    rescued = all(
        x.role == Role.IGNORE or x in suspect or (x in free[1:] and holds_labels(x, free[0]))
        for x in counts
    )
    only = [] if rescued and len(table.having(Role.COUNT)) != 1 else counts
    displaced = [Role.COUNT] * bool(only) + [Role.AREA] * any(x in PLACES for x in given.values())
    for column in table.columns:
        column.role = given.get(column, Role.IGNORE if column.role in displaced else column.role)
    for column in table.columns:
        if column.names and (column.names.role != Role.NAME or column.role == Role.IGNORE):
            column.names = None
    return only


def _infer(table: Table, named: list[Column], at_risk: bool, transposed: bool) -> None:
    """Find the times, the counts and what to ignore. Columns of labels are left without a role."""
    flags = [column for column in table.having(None) if _is_flag(column)]
    table.ignore(x for x in table.having(None)[1:] if not x.codes.any() and holds_labels(x, x))
    table.ignore(flags)
    for column in table.having(None):
        if _lists_times(column):
            column.role = Role.TIME
        elif _only_numbers_rows(column):
            column.role = Role.IGNORE
    _join_times(table)
    first = table.columns[0] if transposed and not table.having(*PLACES) else _first_ids(table)
    if not table.from_tablebuilder:
        _carry_down(table, [x for x in table.columns if x is first or x.role is None])
    numbers = [x for x in table.having(None) if x is not first and not holds_labels(x, first)]
    if first.role is None:
        _refuse_counts_first(first, numbers)
    numbers = _without_other_numbers(table, first, numbers, bool(named))
    spare = _find_counts(table, first, numbers, bool(named))

    key = table.having(None, *PLACES, Role.TIME, Role.VARIABLE)
    if table.long or named:
        needed = _needed(key, spare + flags)
    else:
        needed = _needed(key, numbers[:-1], crossed=True)
    for column in needed:
        column.role = None
    _settle_population(table, [x for x in numbers if x.role], bool(named), at_risk)
    _apply_flags(table, [column for column in flags if column.role])


def _first_ids(table: Table) -> Column:
    """The column that seems to list areas. A table with a row for each time may have none."""
    if places := table.having(*PLACES):
        return places[0]
    free = table.having(None)
    dated = [x for x in table.having(Role.TIME) if x.is_unique]
    if dated and all(x.position > dated[0].position for x in free):
        labels = (x for x in free if holds_labels(x, dated[0]) or names_areas(x.heading))
        if not any(labels):
            table.long |= len(table.having(None, Role.COUNT)) == 1
            return table.declare(table.add(STUDY, [WHOLE_STUDY]), Role.AREA)
    if not free:
        raise table.error(NO_AREAS)
    named = [x for x in free if names_areas(x.heading) and x.size > 1]
    if named and (free[0].is_headed(headings.COUNTS) or is_total(free[0].heading)):
        return max(named, key=lambda column: column.size)
    return free[0]


def _is_flag(column: Column) -> bool:
    """Numbers are flags or footnotes only under a heading that says nothing else."""
    headed = column.is_headed(headings.FLAGS) or column.is_headed(headings.REMARKS)
    plainly = " " not in column.heading and not fold(column.heading).endswith("qf")
    return headed and (plainly or not (column.values > 1).any())


def _only_numbers_rows(column: Column) -> bool:
    """Whether row numbers stand beside other ids. `Row` may also be a kind of house."""
    if not column.is_headed(headings.ROW_NUMBERS):
        return False
    rising = column.position == 0 or not (column.values[1:] <= column.values[:-1]).any()
    others = (other for other in column.table.columns if other is not column)
    return rising and any(other.role in PLACES or holds_labels(other, column) for other in others)


def _lists_times(column: Column) -> bool:
    """Counts may look like years, but do not keep repeating."""
    likely = column.kinds[0] == Kind.TEXT
    if not likely and times.canonical(column.table.grid.words[column.codes[0]]):
        repeats = 2 * column.size <= len(column.codes) > 2 and not names_counts(column.heading)
        likely = repeats or headings.is_date(column.heading)
    return likely and times.lists_times(column.heading, column.distinct)


def _join_times(table: Table) -> None:
    """A year and a month are one time, and a date needs no year beside it."""
    for year in table.having(Role.TIME):
        for part in table.having(None, Role.TIME):
            if form := _FINER_TIMES.get(headings.words(part.name)):
                pairs = zip(year.words, part.words, strict=True)
                joined = [form.format(one, other.lstrip("Qq")) for one, other in pairs]
                joined = [TOTAL if x == form.format(TOTAL, TOTAL) else x for x in joined]
                if part is not year and all(map(times.canonical, set(joined) - {TOTAL})):
                    part.codes, part.role = table.codes_of(joined), Role.TIME
    found = sorted(table.having(Role.TIME), key=lambda column: -column.size)
    for column in found[1:]:
        if determines(found[0].codes, column.codes):
            column.role = Role.IGNORE


def _carry_down(table: Table, columns: list[Column]) -> None:
    """Fill in the outer columns that give each label just once, as merged cells do."""
    for column, inner in pairwise(columns):
        codes = column.codes
        blanks = int((codes == 0).sum())
        grouped = codes[0] and blanks >= max(2, len(codes) / 3)
        if not (grouped and column.size == len(codes) - blanks + 1):
            break
        if not holds_labels(inner, column):
            break
        column.codes = codes[np.maximum.accumulate(np.where(codes > 0, np.arange(len(codes)), 0))]
        table.notes.append(f"a blank under {column.heading!r} was read as the label above it.")


def _refuse_counts_first(first: Column, numbers: list[Column]) -> None:
    """A later column tells the rows apart, where the first holds numbers that cannot."""
    table = first.table
    if first.is_headed(headings.COUNTS) or is_total(first.heading):
        raise table.error(f"the first column is {first.heading!r}. Put the area ids first.")
    headed = parse(first.heading).holds != Holds.UNSAID or names_areas(first.heading)
    headed |= first.is_headed(headings.ALWAYS_CODES)
    if not numbers or headed or first.is_unique or (first.kinds == Kind.TEXT).any():
        return
    for ids in sorted(set(table.having(None)) - set(numbers), key=lambda x: x.position):
        later = ids.position > numbers[0].position
        if later and ids.is_unique and not ids.is_headed(headings.COORDINATES):
            raise table.error(
                f"the first column, {first.heading!r}, seems to hold counts, and {ids.heading!r} "
                f'the area ids. If so, give --column "{ids.heading}=area".'
            )


def _without_other_numbers(
    table: Table, first: Column, numbers: list[Column], named: bool
) -> list[Column]:
    """Set aside medians, shares, rates and errors. Some words show them only beside a count."""
    texts = {column: headings.words(column.heading) for column in numbers}
    suspect = {x for x, text in texts.items() if headings.MEASUREMENTS.search(text)}
    plain = [x for x in (*table.having(Role.COUNT), *numbers) if x not in suspect]
    beside_count = any(names_counts(x.heading) for x in plain[:3])
    given = {column.heading for column in numbers}
    errors = {x for x in numbers if _estimate_of(x.heading) in given}
    errors |= {x for x, text in texts.items() if headings.ERRORS.search(text)}
    others = errors | _measurements(numbers)
    others |= {
        x for x in suspect if _fractions(x).any() or (beside_count and not names_counts(x.heading))
    }
    repeated = {x for x in numbers if _describes_areas(x, first)}
    others |= repeated if set(numbers) - others - repeated else set()
    unnamed = {x for x in numbers if x not in others and _is_continuous(x)}
    others |= unnamed if 2 * len(unnamed) < len(numbers) - len(others) else set()
    names = [column.heading for column in numbers if column in others]
    if others and len(others) == len(numbers) and not table.having(Role.COUNT):
        remedy = f' If one does hold counts, give --column "{names[0]}=count".'
        raise table.error(only_summaries(names) + remedy)
    doubtful = () if named else _maybe_measured([x for x in numbers if x not in others])
    # Two values that both occur in one area are a variable's.
    for column in (x for x in doubtful if x.size != 2 or determines(first.codes, x.codes)):
        raise table.error(
            f"{column.heading!r} may hold measurements or codes, not counts. If so, give --column "
            f'"{column.heading}=ignore", or else --column "{column.heading}=count".'
        )
    table.ignore(others)
    surveyed = bool(errors) and SURVEY not in table.notes and not table.from_tablebuilder
    table.notes += [SURVEY] * surveyed
    return [column for column in numbers if column not in others]


def _estimate_of(heading: str) -> str | None:
    """`B01001_002M` and `owned_m` may be the margins of error of `B01001_002E` and `owned_e`."""
    return (
        heading[:-1] + {"M": "E", "m": "e"}[heading[-1]] if heading.endswith(("M", "_m")) else None
    )


def _measurements(columns: list[Column]) -> set[Column]:
    """Those that their headings show to be no counts, and constants and serial numbers."""
    texts = {headings.words(column.heading) for column in columns}
    worded = {x for x in columns if headings.is_measurement(x.heading, texts)}
    serial = (x for x in columns if x.is_headed(headings.SERIALS) or names_areas(x.heading))
    regular = {column for column in serial if _is_regular(column.values)}
    worded |= {
        x for x in columns if fold(x.heading) in ("x", "y") and x.values.min() > _LEAST_METRES
    }
    found = {column for column in columns if headings.is_summary(column.heading)}
    # If all are alike in this, it is how the table's classes are named.
    return found | (worded | regular if set(columns) - found - worded - regular else set())


def _is_regular(values: np.ndarray) -> bool:
    """Whether the numbers are one value throughout, or number the rows."""
    if len(values) < _TELLING_ROWS or not values.min() > 0:
        return False
    return values.min() == values.max() or np.array_equal(
        np.sort(values), np.arange(len(values)) + 1
    )


def _describes_areas(column: Column, ids: Column) -> bool:
    """Whether a total is only repeated in each of its area's rows."""
    varied = 2 * column.size >= _TELLING_ROWS and 2 * ids.size <= len(ids.codes)
    total = column.is_headed(headings.SUMS) and not column.is_headed(headings.AT_RISK)
    return total and varied and determines(ids.codes, column.codes)


def _maybe_measured(columns: list[Column]) -> list[Column]:
    """A few such as `vacancy_rate`, among columns that are named otherwise; and flags and ids."""
    found = [x for x in columns if " " not in x.heading and x.is_headed(headings.MAYBE_MEASURED)]
    found = found if 2 * len(found) < len(columns) else []
    if any((column.values > 2).any() for column in columns):
        small = [x for x in columns if x.values.max() <= _SMALL]
        found += [x for x in small if _is_two_valued(x, _TOO_EVEN / len(small))]
    return found + [x for x in columns if x.is_headed(headings.ROW_NUMBERS) and x.is_unique]


def _is_two_valued(column: Column, chance: float) -> bool:
    """Whether it says yes or no, as 0 and 1 or as 1 and 2. Counts vary at least as Poisson's do."""
    values = column.values
    if set(values) not in ({0, 1}, {1, 2}):
        return False
    dispersion = len(values) * values.var() / values.mean()
    too_even = scipy.special.chdtr(len(values) - 1, dispersion) < chance
    return too_even or column.is_headed(headings.YES_OR_NO)


def _fractions(column: Column) -> np.ndarray:
    """For each number in the column other than 0, whether it has a fraction."""
    values = column.values
    values = values[np.isfinite(values) & (values != 0)]
    return values != np.round(values)


def _is_continuous(column: Column) -> bool:
    """A slip or two is no sign, and nor is 1.234, which may be a count with a separator."""
    fractions = _fractions(column)
    if fractions.sum() < max(3, min(len(fractions) / 2, _MORE_THAN_SLIPS)):
        return False
    return not all(re.fullmatch(r"\d{1,3}([.,]\d{3})*", word) for word in column.distinct)


def _find_counts(table: Table, first: Column, numbers: list[Column], named: bool) -> list[Column]:
    """All the `numbers` are counts, unless the table is long or the user has `named` them.

    Returns the columns that are then spare: of use only if they tell rows apart.
    """
    rest = [column for column in numbers if not column.is_headed(headings.AT_RISK)]
    rest = [column for column in rest if column.codes.any()] or rest
    plainly = [column for column in rest if column.is_headed(headings.COUNTS)]
    last = (table.having(Role.COUNT) or plainly or rest or numbers or [first])[-1]
    says_so = last.is_headed(headings.VALUES) and not first.is_unique
    for events in (x for x in rest if says_so and not named and x.is_headed(headings.EVENTS)):
        raise table.error(
            f"{events.heading!r} and {last.heading!r} seem to count different things. Name one, "
            f'with --column "{events.heading}=count" or --column "{last.heading}=count".'
        )
    if last.is_headed(headings.COUNTS) or says_so:
        table.long = table.long or len(table.having(Role.COUNT)) < 2
    # Where areas repeat, empty columns are not more categories.
    table.long |= len(rest) == 1 and not first.is_unique and not all(x.codes.any() for x in numbers)
    table.from_tablebuilder |= table.long and first.heading.casefold() == "counting"
    if table.long and table.from_tablebuilder:
        # A list names every variable before its count, though some may say nothing new.
        numbers = [column for column in numbers if column.position >= last.position]
    for column in numbers:
        column.role = Role.COUNT if column is last or not (table.long or named) else Role.IGNORE
    spare = [column for column in numbers if column.role == Role.IGNORE]
    if table.long:
        spare += [x for x in table.having(None) if x.position > last.position and x is not first]
    table.ignore(spare)
    return sorted(spare, key=lambda column: column.position)


def _needed(key: list[Column], spare: list[Column], crossed: bool = False) -> list[Column]:
    """The first of the `spare` columns that the `key` needs to tell the rows apart.

    With `crossed`, they might be counts, so must be plainly crossed with the key, and complete it.
    """
    groups, needed = groups_of(key), []
    for column in spare:
        if (size := groups.max() + 1) == len(groups):
            break
        finer = groups_of([column], groups)
        plainly = size > 1 and finer.max() + 1 > _CROSSED * size * column.size
        if crossed and not (plainly or column.is_headed(headings.CLASSES)):
            return []
        if finer.max() + 1 > size and not column.is_headed(headings.AT_RISK):
            groups = finer
            needed.append(column)
    return needed if not crossed or groups.max() + 1 == len(groups) else []


def _settle_population(table: Table, numbers: list[Column], settled: bool, at_risk: bool) -> None:
    """Events and those at risk of them must not be added up, but only the user can say so."""
    people = [x for x in numbers if x.is_headed(headings.AT_RISK) and not names_counts(x.heading)]
    counts = [column for column in table.having(Role.COUNT) if column not in people]
    # A bare population may be the total of the other columns, but person-years are not.
    exposed = any("pop" not in column.heading.casefold() for column in people)
    events = [column for column in counts if exposed or names_counts(column.heading)]
    if not people or table.having(Role.POPULATION):
        return
    if at_risk and events:
        for column in people:
            column.role = Role.POPULATION
    elif events and not settled:
        names = [column.heading for column in people]
        pattern = re.sub(r"\d+", "*", names[0]) if names[1:] else names[0]
        if not all(matches(name, pattern) for name in names):
            pattern = "*pop*"
        raise table.error(
            f"{events[0].heading!r} and {names[0]!r} seem to count different things. For rates, "
            f'give --column "{pattern}=population", or else --column "{pattern}=ignore".'
        )


def _refuse_unpaired(table: Table, counts: list[Column], populations: list[Column]) -> None:
    """One population serves a whole row. Several go with the counts in turn, by year or class."""
    digits = [[re.findall(r"\d+", x.heading) for x in side] for side in (counts, populations)]
    sides = [[set(headings.words(x.heading).split()) for x in y] for y in (counts, populations)]
    one, other = ([sorted(x - set.intersection(*side)) for x in side] for side in sides)
    swapped = one != other and sorted(one) == sorted(other)
    if len(populations) > 1 and (swapped or digits[0] != digits[1]):
        raise table.error(
            f"the populations ({some(x.heading for x in populations)}) do not match the counts "
            "one by one. Put them in the same order, or in a file of their own for --population."
        )


def _apply_flags(table: Table, flags: list[Column]) -> None:
    """Each flag follows its count, unless one serves the whole row."""
    counts = table.having(Role.COUNT)
    for flag in (column for column in flags if column.codes.any()):
        own = [x for x in counts if x.position < flag.position][-1:] if len(flags) > 1 else []
        hiding = "disclos" in flag.heading.casefold() or "suppress" in flag.heading.casefold()
        guess = (len(own or counts) == 1 or hiding) and not flag.is_headed(headings.REMARKS)
        for column in own or counts:
            column.hide_where_flagged(flag, guess)
