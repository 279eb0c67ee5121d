# Takes nested arguments and results apart, and puts them together again.
#
# A structure is hashable: TENSOR, PARAMETER, None, or (kind, detail, children).

cdef object TENSOR = object(), PARAMETER = object(), CONSTANT = object()
cdef type INEXACT = numpy.inexact


cdef object take_apart(value, list tensors, list scalars, bint allows_constants):
    """Numbers go to `scalars` if that is given, and are otherwise constants."""
    if isinstance(value, Tensor):
        tensors.append(value)
        return TENSOR
    if value is None:
        return None
    kind = type(value)
    if kind is tuple or kind is list or (isinstance(value, tuple) and hasattr(kind, "_make")):
        return kind, None, tuple([take_apart(each, tensors, scalars, allows_constants) for each in value])
    if kind is dict:
        return kind, tuple(value), tuple(
            [take_apart(each, tensors, scalars, allows_constants) for each in (<dict>value).values()])
    if scalars is not None:
        scalars.append(value)
        return PARAMETER
    if not allows_constants:
        raise TypeError(f"a body returns tensors, None, and tuples, lists and dicts of them, not {kind.__name__}")
    # Values that compare equal may still choose different commands: 1 and 1.0, or 0.0 and -0.0.
    if kind is float:
        return float, value.hex(), None
    return CONSTANT, value, repr(value) if isinstance(value, INEXACT) else kind


cdef object put_together(structure, tensors, scalars):
    """`tensors` and `scalars` are iterators."""
    if structure is TENSOR:
        return next(tensors)
    if structure is PARAMETER:
        return next(scalars)
    if structure is None:
        return None
    kind, detail, children = <tuple>structure
    if kind is CONSTANT:
        return detail
    if kind is float:
        return float.fromhex(detail)
    cdef list parts = [put_together(each, tensors, scalars) for each in <tuple>children]
    if kind is dict:
        return dict(zip(detail, parts))
    return parts if kind is list else tuple(parts) if kind is tuple else kind._make(parts)
