"""One number for a mix of resources: the weighted sum of the fractions of a device they take."""

from operator import mul

from finnlike.devices import Resources

#: Most flip-flops sit beside a LUT that is counted already, so they seldom take area of their own.
_IMPORTANCE = Resources(lut=1, ff=0.25, bram=1, uram=1, dsp=1)
#: What a DSP or a memory block that would otherwise idle keeps of its weight.
_IDLE = 0.25


def resource_weights(capacity: Resources) -> Resources:
    """The utilization of one unit of each resource. One that is absent counts as a single unit."""
    return Resources(*(w / max(n, 1) for w, n in zip(_IMPORTANCE, capacity, strict=True)))


def with_cheap_blocks(weights: Resources) -> Resources:
    return (weights * _IDLE)._replace(lut=weights.lut, ff=weights.ff)


def utilization(used: Resources, weights: Resources) -> float:
    return float(sum(map(mul, used, weights)))
