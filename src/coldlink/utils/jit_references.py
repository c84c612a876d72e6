"""Passing named tuples to subroutines by reference.

Numba passes a tuple as one argument for each field of each of its arrays. With hundreds of those, copying
them dominates a short call and its compilation. A reference is one pointer, with the attributes of its tuple.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, intrinsic, lower_getattr_generic, models, register_model


class Reference(types.Type):
    """The Numba type of a pointer to a named tuple. A field that is a named tuple is a reference too."""

    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"reference({target})")

    @property
    def key(self) -> Any:
        return self.target

    @property
    def mangling_args(self) -> tuple[str, tuple[Any, ...]]:
        return "Reference", (self.target,)


@register_model(Reference)
class _ReferenceModel(models.PrimitiveModel):
    def __init__(self, manager: Any, reference: Reference) -> None:
        super().__init__(manager, reference, manager.lookup(reference.target).get_value_type().as_pointer())


@intrinsic
def create_reference(typing_context: Any, record: Any) -> Any:
    """Copy `record` to the caller's stack, and return a reference that lasts until this call recurs."""

    def emit_copy(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.alloca_once_value(builder, arguments[0])

    return Reference(record)(record), emit_copy


@infer_getattr
class _ReferenceAttributes(AttributeTemplate):
    key = Reference

    def generic_resolve(self, reference: Reference, name: str) -> Any:
        field_type = reference.target.types[reference.target.fields.index(name)]
        return Reference(field_type) if isinstance(field_type, types.BaseNamedTuple) else field_type


@lower_getattr_generic(Reference)
def _emit_field_access(context: Any, builder: Any, reference: Reference, pointer: Any, name: str) -> Any:
    _mark_arguments_immutable(context, builder.function, pointer.type.pointee)
    index = reference.target.fields.index(name)
    field_pointer = cgutils.gep_inbounds(builder, pointer, 0, index)
    is_record = isinstance(reference.target.types[index], types.BaseNamedTuple)
    return field_pointer if is_record else builder.load(field_pointer)


def _mark_arguments_immutable(context: Any, function: Any, record_type: Any) -> None:
    """Tell LLVM that no store changes a referenced tuple, so that it loads the fields outside of loops."""
    for argument in function.args:
        if getattr(argument.type, "pointee", None) == record_type:
            argument.add_attribute("noalias")
            argument.attributes.dereferenceable = context.get_abi_sizeof(record_type)
