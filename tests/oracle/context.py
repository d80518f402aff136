"""Which positions meet in attention and along a sequence, asked pair by pair."""

FAR = 64  # no bounded relation in the random graphs reaches further
ALONG_AN_AXIS = ("recurrent", "cumulative")


def on_axis(layer, key, axis, default=None):
    value = layer.get(key, default)
    return value[axis] if isinstance(value, list) else value


def _limits(layer, axis, dims):
    """Keys behind and ahead; None for no limit."""
    if layer["type"] in ALONG_AN_AXIS:
        if "dhw"[-dims:][axis] != layer.get("axis", "w"):
            return 0, 0
        return {"forward": (None, 0), "backward": (0, None), "both": (None, None)}[layer.get("direction", "forward")]
    limits = [on_axis(layer, key, axis, "all") for key in ("behind", "ahead")]
    behind, ahead = (None if limit == "all" else limit for limit in limits)
    return behind, 0 if on_axis(layer, "causal", axis) else ahead


def _window(layer, axis, queries):
    """Its size and dilation; the size is None where there are no windows."""
    if grid := on_axis(layer, "grid", axis):
        return grid, queries // grid
    size = on_axis(layer, "window", axis, "all")
    return None if size == "all" else size, on_axis(layer, "dilation", axis, 1)


def fits(layer, axis, queries, keys):
    size, dilation = _window(layer, axis, queries)
    return size is None or (dilation > 0 and queries % (size * dilation) == 0 and size * keys % queries == 0)


def reads_whole_axis(layer, axis, dims):
    no_windows = not on_axis(layer, "grid", axis) and _window(layer, axis, 0) == (None, 1)
    return no_windows and _limits(layer, axis, dims) == (None, None)


def keys_met(layer, axis, dims, queries, keys, bounded):
    """From a query to its keys. If `bounded`, on a borderless axis and without the sides that have no limit."""
    size, dilation = _window(layer, axis, queries)
    behind, ahead = _limits(layer, axis, dims)
    halo = on_axis(layer, "halo", axis, 0)
    before, after = halo if isinstance(halo, list) else (halo, halo)
    shift = on_axis(layer, "shift", axis, 0)
    if size is None and bounded:
        behind, ahead = behind or 0, ahead or 0
    if before == "all":
        before = 0 if bounded else keys

    def meets(query, key):
        distance = (key - query) // dilation
        if (key - query) % dilation or (behind is not None and distance < -behind):
            return False
        if ahead is not None and distance > ahead:
            return False
        if size is None:
            return True
        # A key is in the halo if it would be in the window after that many steps toward it.
        window = (query - shift) // (size * dilation)
        moved = (key + steps * dilation for steps in range(-after, before + 1))
        return any((place * queries // keys - shift) // (size * dilation) == window for place in moved)

    def near(query):
        centre = query * keys // queries
        reach = max(FAR, queries if on_axis(layer, "grid", axis) else 0)
        return range(centre - reach, centre + reach)

    return lambda query: [key for key in (near(query) if bounded else range(keys)) if meets(query, key)]
