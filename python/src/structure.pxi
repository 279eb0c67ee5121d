# Takes nested arguments and results apart, and puts them together again.
#
# A structure is hashable: TENSOR, PARAMETER, None, or (kind, detail, children).

cdef object TENSOR = object(), PARAMETER = object(), CONSTANT = object()
cdef type INEXACT = numpy.inexact, ORDERED_DICT = collections.OrderedDict
cdef dict traits_by_type = {}

cdef enum:
    IS_DATACLASS = 1
    IS_FOREIGN_TENSOR = 2  # And hashable, so that it could pass for a constant.
    MOST_TYPES = 1024


cdef int traits_of(kind) except -1:
    """Looking for an attribute that a type lacks costs more than a whole call, so the answer is kept."""
    known = traits_by_type.get(kind)
    if known is None:
        if len(traits_by_type) >= MOST_TYPES:
            traits_by_type.clear()
        known = traits_by_type[kind] = (
            IS_DATACLASS * dataclasses.is_dataclass(kind)
            + IS_FOREIGN_TENSOR * (hasattr(kind, "__dlpack__") and kind.__hash__ is not None))
    return known


cdef bint holds_tensors(value) except -1:
    return any([isinstance(each, Tensor) for each in contents_of(value)])


cdef dict fields_of(value):
    """Of a frozen dataclass that compares by value; otherwise None."""
    kind = type(value)
    if not (traits_of(kind) & IS_DATACLASS and kind.__dataclass_params__.frozen and kind.__dataclass_params__.eq):
        return None
    # __post_init__ may have set more than the fields.
    names = [field.name for field in dataclasses.fields(value)] + list(getattr(value, "__dict__", ()))
    return {name: getattr(value, name) for name in names}


cdef list contents_of(value):
    """The value and all that is nested in it, keys included."""
    cdef list found = [value]
    if isinstance(value, (tuple, list)):
        inside = value
    elif isinstance(value, dict):
        inside = [*value, *value.values()]
    else:
        inside = (fields_of(value) or {}).values()
    for each in inside:
        found += contents_of(each)
    return found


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
    named = value if kind is dict or kind is ORDERED_DICT else None
    cdef int traits = traits_of(kind)
    if traits & IS_DATACLASS and holds_tensors(value):
        named = fields_of(value)
    if named is not None:
        return kind, tuple(named), tuple(
            [take_apart(each, tensors, scalars, allows_constants) for each in named.values()])
    if scalars is not None:
        scalars.append(value)
        return PARAMETER
    if not allows_constants:
        raise TypeError(f"a body returns tensors, None, and tuples, lists and dicts of them, not {kind.__name__}")
    if traits & IS_FOREIGN_TENSOR:
        raise TypeError(f"an argument is another library's {kind.__name__}; pass it through graphtree.from_dlpack")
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
    if kind is dict or kind is ORDERED_DICT:
        return kind(zip(detail, parts))
    if detail is not None:  # Its __init__ and __post_init__ have had their turn.
        made = object.__new__(kind)
        for name, part in zip(detail, parts):
            object.__setattr__(made, name, part)
        return made
    return parts if kind is list else tuple(parts) if kind is tuple else kind._make(parts)
