package vm

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
	"github.com/yuin/gopher-lua/parse"
)

const (
	maxSource = 16 << 20
	maxSyntax = 1000 // levels of the syntax tree
	// maxLookups bounds the compiler's time: for each use of a constant it
	// searches those that the function has so far.
	maxLookups = 1 << 28
)

// Compile translates source. Any State can run the result, many at once.
func Compile(source, name string) (*lua.FunctionProto, error) {
	if len(source) > maxSource {
		return nil, fmt.Errorf("%s: source is longer than %d bytes", name, maxSource)
	}
	block, err := parse.Parse(strings.NewReader(source), name)
	if syntax, ok := errors.AsType[*parse.Error](err); ok {
		line, near := syntax.Pos.Line, syntax.Token
		if line == parse.EOF {
			line, near = strings.Count(source, "\n")+1, "<eof>"
		}
		return nil, fmt.Errorf("%s:%d: %s near '%s'", name, line, syntax.Message, near)
	} else if err != nil {
		return nil, err
	}
	m := mender{constants: map[string]struct{}{}}
	if m.block(block); m.fault != "" {
		return nil, fmt.Errorf("%s:%d: %s", name, m.line, m.fault)
	}
	chunk, err := lua.Compile(block, name)
	if refusal, ok := errors.AsType[*lua.CompileError](err); ok {
		return nil, fmt.Errorf("%s:%d: %s", name, refusal.Line, refusal.Message)
	} else if err != nil {
		return nil, err
	}
	chunk.IsVarArg &^= lua.VarArgNeedsArg // or each run would build the table "arg"
	link(chunk)
	return chunk, nil
}

// An operator that gopher-lua gets wrong is compiled as a call of a string
// constant, which link then replaces with a function. No source can spell that
// string.
var (
	operatorMark = rand.Text()
	operators    = map[string]*lua.LFunction{
		"..": Function(concat), "#": Function(length), "%": Function(modulo), "for": Function(loopBound),
	}
)

func link(p *lua.FunctionProto) {
	for i, constant := range p.Constants {
		if text, ok := constant.(lua.LString); ok {
			if name, ok := strings.CutPrefix(string(text), operatorMark); ok {
				p.Constants[i] = operators[name]
			}
		}
	}
	for _, inner := range p.FunctionPrototypes {
		link(inner)
	}
}

func at[T ast.PositionHolder](place ast.PositionHolder, node T) T {
	node.SetLine(place.Line())
	node.SetLastLine(place.LastLine())
	return node
}

func operator(name string, place ast.Expr, operands ...ast.Expr) ast.Expr {
	for _, operand := range operands {
		switch e := operand.(type) {
		case *ast.FuncCallExpr:
			e.AdjustRet = true
		case *ast.Comma3Expr:
			e.AdjustRet = true
		}
	}
	callee := at(place, &ast.StringExpr{Value: operatorMark + name})
	return at(place, &ast.FuncCallExpr{Func: callee, Args: operands, AdjustRet: true})
}

// mender rewrites a syntax tree around gopher-lua's faults.
type mender struct {
	depth     int
	constants map[string]struct{} // of the present function
	lookups   int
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
		if len(s.Lhs) > 1 || len(s.Rhs) > 1 {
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
		m.block(s.Stmts)
	case *ast.RepeatStmt:
		m.mend(&s.Condition)
		m.block(s.Stmts)
	case *ast.IfStmt:
		m.mend(&s.Condition)
		m.block(s.Then)
		m.block(s.Else)
	case *ast.NumberForStmt:
		s.Init, s.Limit, s.Step = m.bound(s.Init, "initial value"), m.bound(s.Limit, "limit"), m.bound(s.Step, "step")
		m.block(s.Stmts)
	case *ast.GenericForStmt:
		m.each(s.Exprs)
		m.block(s.Stmts)
		// The iterator's state would be whatever its registers last held.
		for len(s.Exprs) < 3 && !isMultiple(s.Exprs[len(s.Exprs)-1]) {
			s.Exprs = append(s.Exprs, at(s, &ast.NilExpr{}))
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
		for _, field := range e.Fields {
			m.mend(&field.Key, &field.Value)
		}
	case *ast.FuncCallExpr:
		m.constant(e, e.Method)
		m.mend(&e.Func, &e.Receiver)
		m.each(e.Args)
	case *ast.LogicalOpExpr:
		m.mend(&e.Lhs, &e.Rhs)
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
		outer := m.constants
		m.constants = map[string]struct{}{}
		m.block(e.Stmts)
		m.constants = outer
	}
	return expr
}
