from gramfit.design.formula.variables import CodedTerm as Coding

__all__ = ["Coding"]
