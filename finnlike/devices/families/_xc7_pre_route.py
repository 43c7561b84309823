"""nextpnr runs this script between placing and routing, with its design as `ctx`.

The LUT memories and shift registers in a slice share one write enable. nextpnr's placer does not
know that, and its router then stops. So all but those of one enable move to empty slices nearby.
"""

from collections import defaultdict
from typing import Any

#: A tile has two slices of four rows. A row's two LUTs and their flip-flops lie at these places.
_PLACES_IN_ROW = 16
#: Only a tile's first slice can be memory.
_PLACES_IN_SLICE = 4 * _PLACES_IN_ROW

_Tile = tuple[int, int]


def _first_slices(ctx: Any) -> dict[_Tile, dict[int, Any]]:
    """The sites of each tile's first slice, by their place in it."""
    slices: dict[_Tile, dict[int, Any]] = defaultdict(dict)
    for site in ctx.getBels():
        where = ctx.getBelLocation(site)
        if where.z < _PLACES_IN_SLICE and "SLICE" in site:
            slices[where.x, where.y][where.z] = site
    return slices


def _rows_by_enable(ctx: Any) -> dict[_Tile, dict[str, set[int]]]:
    """The rows of each slice that are written under each enable."""
    rows: dict[_Tile, dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
    for _, cell in ctx.cells:
        if cell.type == "SLICE_LUTX" and "WE" in cell.ports and cell.ports["WE"].net:
            where = ctx.getBelLocation(cell.bel)
            rows[where.x, where.y][cell.ports["WE"].net.name].add(where.z // _PLACES_IN_ROW)
    return rows


def _move(ctx: Any, cells: dict[int, Any], sites: dict[int, Any]) -> bool:
    """Puts each cell at the same place in another slice. False if they may not stay there."""
    for place, cell in cells.items():
        strength = cell.belStrength
        ctx.unbindBel(cell.bel)
        ctx.bindBel(sites[place], cell, strength)
    return all(ctx.isBelLocationValid(sites[place], False) for place in cells)


def separate_write_enables(ctx: Any) -> None:
    crowded = {tile: rows for tile, rows in _rows_by_enable(ctx).items() if len(rows) > 1}
    slices = _first_slices(ctx) if crowded else {}
    for (x, y), by_enable in crowded.items():
        nearest_first = sorted(slices, key=lambda tile: abs(tile[0] - x) + abs(tile[1] - y))
        _, *evicted = sorted(by_enable.values(), key=len, reverse=True)
        for rows in evicted:
            cells = {
                place: ctx.getBoundBelCell(site)
                for place, site in slices[x, y].items()
                if place // _PLACES_IN_ROW in rows
                and not ctx.checkBelAvail(site)
                and ctx.getBelType(site) in ("SLICE_LUTX", "SLICE_FFX")
            }
            for tile in nearest_first:
                is_empty = all(map(ctx.checkBelAvail, slices[tile].values()))
                if is_empty and _move(ctx, cells, slices[tile]):
                    break


if "ctx" in globals():
    separate_write_enables(globals()["ctx"])
