package vm

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
	"github.com/yuin/gopher-lua/parse"
)

const (
	maxSource   = 1 << 20 // the parser takes up to 600 bytes for each, and cannot be interrupted
	maxElements = 25_000  // of a table constructor: gopher-lua misplaces those past 511 batches
	maxSyntax   = 1000    // levels of the syntax tree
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
		"list": Function((*lua.LState).GetTop),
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

// operator calls an operator with one value for each operand.
func operator(name string, place ast.Expr, operands ...ast.Expr) ast.Expr {
	single(operands[len(operands)-1])
	return single(callOf(name, place, operands))
}

// list is one expression that has all the values of several.
func list(exprs ...ast.Expr) ast.Expr { return callOf("list", exprs[0], exprs) }

func callOf(name string, place ast.Expr, args []ast.Expr) ast.Expr {
	return at(place, &ast.FuncCallExpr{Func: at(place, &ast.StringExpr{Value: operatorMark + name}), Args: args})
}

// single puts an expression in parentheses.
func single(expr ast.Expr) ast.Expr {
	switch e := expr.(type) {
	case *ast.FuncCallExpr:
		e.AdjustRet = true
	case *ast.Comma3Expr:
		e.AdjustRet = true
	}
	return expr
}
