"""What one of ATen's ops writes, and whether it draws random numbers, as far as its name and schemas tell."""

from typing import Any

from graphtree.torch import _private
from graphtree.torch._source import has_tag
from graphtree.torch._steps import leaves

# The schemas of these ops omit some writes, such as those to running statistics.
_WRITES_ANYTHING = ("batch_norm", "instance_norm", "moving_avg", "rrelu", "rnn", "lstm")


class Effects:
    def __init__(self, name: str, function: Any) -> None:
        schemas = _private.schemas_of(function)
        self.is_seeded = has_tag(function, "nondeterministic_seeded")
        self._writes_anything = any(each in name for each in _WRITES_ANYTHING)
        self._written: list[tuple[int | None, str]] = [(None, "out"), *[(0, "")] * name.endswith("_")]
        """The position and the keyword of each argument that it may write."""
        self._dropout: tuple[int, Any] | None = None
        """The position and the default of its probability."""
        for schema in schemas:
            for index, each in enumerate(schema.arguments):
                if each.alias_info and each.alias_info.is_write:
                    self._written.append((None if each.kwarg_only else index, each.name))
                if each.name == "dropout_p" and len(schemas) == 1:
                    self._dropout = index, each.default_value

    def written(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        """The leaves of these arguments that it may write."""
        if self._writes_anything:
            return leaves((args, kwargs))
        return leaves(
            [
                args[index] if index is not None and index < len(args) else kwargs.get(keyword)
                for index, keyword in self._written
            ]
        )

    def has_no_dropout(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        """Attention without dropout draws nothing. The seed that it returns or takes is never written or read."""
        if self._dropout is None:
            return False
        index, default = self._dropout
        return bool((args[index] if index < len(args) else kwargs.get("dropout_p", default)) == 0)
