package vm

import (
	"slices"
	"strconv"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
)

// mender rewrites a syntax tree around gopher-lua's faults.
type mender struct {
	depth     int
	constants map[string]struct{} // of the present function
	lookups   int
	functions int // so far
	fault     string
	line      int
}

func (m *mender) refuse(place ast.PositionHolder, fault string) {
	if m.fault == "" {
		m.fault, m.line = fault, place.Line()
	}
}

func (m *mender) descend(place ast.PositionHolder) bool {
	if m.depth++; m.depth > maxSyntax {
		m.refuse(place, "chunk has too many syntax levels")
	}
	return m.fault == ""
}

func (m *mender) constant(place ast.Expr, text string) {
	m.constants[text] = struct{}{}
	if m.lookups += len(m.constants); m.lookups > maxLookups {
		m.refuse(place, "constant table overflow")
	}
}

func (m *mender) block(block []ast.Stmt) {
	for i, stmt := range block {
		if m.descend(stmt) {
			block[i] = m.statement(stmt)
		}
		m.depth--
	}
}

func (m *mender) statement(stmt ast.Stmt) ast.Stmt {
	switch s := stmt.(type) {
	case *ast.AssignStmt:
		m.each(s.Lhs)
		m.each(s.Rhs)
		// A call whose result goes to the last parameter would be made in that
		// parameter's register, and overwrite it and every local.
		_, toName := s.Lhs[0].(*ast.IdentExpr)
		_, fromCall := s.Rhs[0].(*ast.FuncCallExpr)
		// "x = a.b and c" would leave a local x as it was when a.b is false.
		_, fromLogic := s.Rhs[0].(*ast.LogicalOpExpr)
		if len(s.Lhs) > 1 || len(s.Rhs) > 1 || toName && (fromCall || fromLogic) {
			return throughTemporaries(s)
		}
	case *ast.LocalAssignStmt:
		m.each(s.Exprs)
		// "local f = function" would be compiled as "local function f", in which f
		// is itself. Only the latter has a last line.
		if len(s.Exprs) == 1 && s.LastLine() == 0 {
			if _, ok := s.Exprs[0].(*ast.FunctionExpr); ok {
				s.Exprs = append(s.Exprs, at(s, &ast.NilExpr{}))
			}
		}
	case *ast.FuncCallStmt:
		m.mend(&s.Expr)
	case *ast.DoBlockStmt:
		m.block(s.Stmts)
	case *ast.WhileStmt:
		m.mend(&s.Condition)
		if _, endless := s.Condition.(*ast.TrueExpr); !endless && isLiteral(s.Condition) {
			s.Condition = single(list(s.Condition)) // see loop
		}
		m.loop(s, &s.Stmts)
	case *ast.RepeatStmt:
		m.mend(&s.Condition)
		m.loop(s, &s.Stmts)
	case *ast.IfStmt:
		m.mend(&s.Condition)
		m.block(s.Then)
		m.block(s.Else)
	case *ast.NumberForStmt:
		s.Init, s.Limit, s.Step = m.bound(s.Init, "initial value"), m.bound(s.Limit, "limit"), m.bound(s.Step, "step")
		m.loop(s, &s.Stmts)
	case *ast.GenericForStmt:
		m.each(s.Exprs)
		m.loop(s, &s.Stmts)
		// Any other list would be cut to the number of the loop's names.
		if len(s.Exprs) > 1 || !isMultiple(s.Exprs[0]) {
			s.Exprs = []ast.Expr{list(s.Exprs...)}
		}
	case *ast.FuncDefStmt:
		m.mend(&s.Name.Func, &s.Name.Receiver)
		m.expression(s.Func)
	case *ast.ReturnStmt:
		m.each(s.Exprs)
	case *ast.GotoStmt, *ast.LabelStmt:
		m.refuse(s, "Lua 5.1 has no goto")
	}
	return stmt
}

// loop mends a body. The jump back to a loop's start goes astray if it lands on
// another jump, so the body opens with a local. A break detaches closures from the
// locals that it leaves only if one refers to a local of the outermost block, so
// loop adds one that does.
func (m *mender) loop(place ast.Stmt, body *[]ast.Stmt) {
	opening := []ast.Stmt{at(place, &ast.LocalAssignStmt{Names: []string{"(loop)"}})}
	before := m.functions
	if m.block(*body); m.functions != before {
		use := at(place, &ast.ReturnStmt{Exprs: []ast.Expr{at(place, &ast.IdentExpr{Value: "(loop)"})}})
		closure := at(place, &ast.FunctionExpr{ParList: &ast.ParList{}, Stmts: []ast.Stmt{use}})
		opening = append(opening, at(place, &ast.IfStmt{
			Condition: at(place, &ast.FalseExpr{}),
			Then:      []ast.Stmt{at(place, &ast.ReturnStmt{Exprs: []ast.Expr{closure}})},
		}))
	}
	*body = append(opening, *body...)
}

// isLiteral looks through "not".
func isLiteral(expr ast.Expr) bool {
	switch e := expr.(type) {
	case *ast.NilExpr, *ast.FalseExpr, *ast.TrueExpr, *ast.NumberExpr, *ast.StringExpr:
		return true
	case *ast.UnaryNotOpExpr:
		return isLiteral(e.Expr)
	}
	return false
}

// constructor mends a table's fields. Elements are stored in batches, and whatever
// follows a full batch makes gopher-lua store it again.
func (m *mender) constructor(e *ast.TableExpr) {
	var keyed, elements []*ast.Field
	for i, field := range e.Fields {
		if m.mend(&field.Key, &field.Value); field.Key != nil || i < len(e.Fields)-1 {
			single(field.Value)
		}
		if field.Key != nil {
			keyed = append(keyed, field)
		} else {
			elements = append(elements, field)
		}
	}
	if len(elements) > maxElements {
		m.refuse(e, "too many items in a constructor")
	}
	if last := len(elements) - 1; len(elements) >= lua.FieldsPerFlush {
		if last%lua.FieldsPerFlush == 0 && isMultiple(elements[last].Value) {
			elements[last-1].Value = list(elements[last-1].Value, elements[last].Value)
			elements = elements[:last]
		}
		e.Fields = slices.Concat(keyed, elements)
	}
}

func isMultiple(expr ast.Expr) bool {
	switch e := expr.(type) {
	case *ast.FuncCallExpr:
		return !e.AdjustRet
	case *ast.Comma3Expr:
		return !e.AdjustRet
	}
	return false
}

// bound lets a numeric loop take a string, as in "for i = 1, ARGV[1]".
func (m *mender) bound(expr ast.Expr, role string) ast.Expr {
	m.mend(&expr)
	if _, literal := expr.(*ast.NumberExpr); literal || expr == nil {
		return expr
	}
	return operator("for", expr, expr, at(expr, &ast.StringExpr{Value: role}))
}

// throughTemporaries evaluates all of an assignment before it stores anything.
func throughTemporaries(s *ast.AssignStmt) ast.Stmt {
	locals := at(s, &ast.LocalAssignStmt{})
	temporary := func() ast.Expr {
		name := "(" + strconv.Itoa(len(locals.Names)) + ")"
		locals.Names = append(locals.Names, name)
		return at(s, &ast.IdentExpr{Value: name})
	}
	for _, target := range s.Lhs {
		if field, ok := target.(*ast.AttrGetExpr); ok {
			locals.Exprs = append(locals.Exprs, field.Object, field.Key)
			field.Object, field.Key = temporary(), temporary()
		}
	}
	locals.Exprs = append(locals.Exprs, s.Rhs...)
	block := make([]ast.Stmt, 1+len(s.Lhs))
	block[0] = locals
	for i, target := range s.Lhs {
		block[len(s.Lhs)-i] = at(s, &ast.AssignStmt{Lhs: []ast.Expr{target}, Rhs: []ast.Expr{temporary()}})
	}
	return at(s, &ast.DoBlockStmt{Stmts: block})
}

func (m *mender) each(exprs []ast.Expr) {
	for i := range exprs {
		m.mend(&exprs[i])
	}
}

func (m *mender) mend(exprs ...*ast.Expr) {
	for _, expr := range exprs {
		if *expr == nil {
			continue
		}
		if m.descend(*expr) {
			*expr = m.expression(*expr)
		}
		m.depth--
	}
}

func (m *mender) expression(expr ast.Expr) ast.Expr {
	switch e := expr.(type) {
	case *ast.NumberExpr:
		n, ok := ParseNumber(e.Value)
		if !ok {
			m.refuse(e, "malformed number near '"+e.Value+"'")
		}
		e.Value = strconv.FormatFloat(n, 'e', -1, 64) // 010 would be octal
		m.constant(e, e.Value)
	case *ast.StringExpr:
		m.constant(e, e.Value)
	case *ast.IdentExpr:
		m.constant(e, e.Value)
	case *ast.AttrGetExpr:
		m.mend(&e.Object, &e.Key)
	case *ast.TableExpr:
		m.constructor(e)
	case *ast.FuncCallExpr:
		m.constant(e, e.Method)
		m.mend(&e.Func, &e.Receiver)
		m.each(e.Args)
	case *ast.LogicalOpExpr:
		if m.mend(&e.Lhs, &e.Rhs); isLiteral(e.Lhs) {
			e.Lhs = single(list(e.Lhs)) // it would compile to a bare jump: see loop
		}
	case *ast.RelationalOpExpr:
		m.mend(&e.Lhs, &e.Rhs)
	case *ast.StringConcatOpExpr:
		var operands []ast.Expr
		for chain, ok := e, true; ok; chain, ok = expr.(*ast.StringConcatOpExpr) {
			operands, expr = append(operands, chain.Lhs), chain.Rhs
		}
		operands = append(operands, expr)
		m.each(operands)
		return operator("..", e, operands...)
	case *ast.ArithmeticOpExpr:
		if m.mend(&e.Lhs, &e.Rhs); e.Operator == "%" {
			return operator("%", e, e.Lhs, e.Rhs)
		}
	case *ast.UnaryMinusOpExpr:
		m.mend(&e.Expr)
	case *ast.UnaryNotOpExpr:
		m.mend(&e.Expr)
	case *ast.UnaryLenOpExpr:
		m.mend(&e.Expr)
		return operator("#", e, e.Expr)
	case *ast.FunctionExpr:
		m.functions++
		outer := m.constants
		m.constants = map[string]struct{}{}
		m.block(e.Stmts)
		m.constants = outer
	}
	return expr
}
