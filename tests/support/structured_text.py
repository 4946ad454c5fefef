"""Runs a Structured Text function block cycle by cycle. blark parses it; this walks its tree."""

import operator
from functools import cache

import blark
from blark import transform as st

OPERATORS = {
    "AND": operator.and_,
    "OR": operator.or_,
    "=": operator.eq,
    "<>": operator.ne,
    ">=": operator.ge,
    "<=": operator.le,
}


class OnDelay:
    since = None
    Q = False

    def __call__(self, now, IN, PT):
        self.since = (now if self.since is None else self.since) if IN else None
        self.Q = IN and now - self.since >= PT


class RisingEdge:
    was = Q = False

    def __call__(self, now, CLK):
        self.Q, self.was = CLK and not self.was, CLK


TYPES = {
    "BOOL": bool,
    "INT": int,
    "DINT": int,
    "REAL": float,
    "TIME": int,
    "TON": OnDelay,
    "R_TRIG": RisingEdge,
}


@cache
def parse(source):
    (block,) = blark.parse_source_code(source).transform().items
    return block


class FunctionBlock:
    """Times are in seconds."""

    def __init__(self, source):
        self.block = parse(source)
        self.now = 0
        self.variables = {
            declared.variable.name: self.evaluate(item.init.value)
            if item.init.value
            else TYPES[item.init.spec.type]()
            for section in self.block.declarations
            for item in section.items
            for declared in item.variables
        }

    def __getitem__(self, name):
        return self.variables[name]

    def cycle(self, now, **inputs):
        self.now = now
        for name, value in inputs.items():
            self.assign(name, value)
        self.execute(self.block.body)

    def assign(self, name, value):
        assert type(value) is type(self.variables[name]), f"{name} cannot hold {value!r}"
        self.variables[name] = value

    def execute(self, body):
        for statement in body.statements:
            match statement:
                case st.AssignmentStatement(variables=[variable]):
                    self.assign(variable.name, self.evaluate(statement.expression))
                case st.FunctionCallStatement():
                    given = {str(each.name.name): self.evaluate(each.value) for each in statement.parameters}
                    self.variables[statement.name.name](self.now, **given)
                case st.IfStatement():
                    branches = [statement, *statement.else_ifs]
                    true_branches = (branch for branch in branches if self.evaluate(branch.if_expression))
                    if taken := next(true_branches, statement.else_clause):
                        self.execute(taken.statements)
                case _:
                    raise NotImplementedError(statement)

    def evaluate(self, node):
        match node:
            case st.BinaryOperation():
                return OPERATORS[node.op](self.evaluate(node.left), self.evaluate(node.right))
            case st.UnaryOperation(op="NOT"):
                return not self.evaluate(node.expr)
            case st.ParenthesizedExpression():
                return self.evaluate(node.expr)
            case st.MultiElementVariable(elements=[member]):
                return getattr(self.evaluate(node.name), member.field.name)
            case st.SimpleVariable():
                return self.variables[node.name]
            case st.Boolean():
                return node.value == "TRUE"
            case st.Integer():
                return int(node.value)
            case st.Duration(days=None, hours=None, milliseconds=None):
                return 60 * int(node.minutes or 0) + int(node.seconds or 0)
        raise NotImplementedError(node)
