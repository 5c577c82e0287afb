package links

import (
	"slices"
	"strconv"

	"github.com/tdewolff/parse/v2/js"
)

// maxSteps bounds the work on all of one script's formulas.
const maxSteps = 1_000_000

// formula is a function from a chunk's id to its path.
type formula struct {
	id       string // the parameter's name
	body     []js.IStmt
	ofStyles bool
}

// evaluator works formulas out. It knows only what webpack writes in them: strings, tables, +, ||, === and choices.
// Every value is a string, and the empty one stands for false and undefined.
type evaluator struct {
	tables   map[*js.ObjectExpr]map[string]js.IExpr
	steps    int
	name, id string // the parameter, and its value
}

// paths returns a formula's result for the ids that it names itself and for the others, and whether that may be all.
func (e *evaluator) paths(f formula, others []string) (paths []string, complete bool) {
	own := survey{steps: &e.steps}
	js.Walk(&own, &js.BlockStmt{List: f.body})
	if !own.namesFile {
		return nil, e.steps < maxSteps
	}
	ids := slices.Concat(own.ids, others)
	if f.ofStyles && len(others) > 0 { // its table may have chunks without a stylesheet too
		ids = others
	}
	e.name = f.id
	for _, e.id = range append(ids[:len(ids):len(ids)], "") { // a lone chunk's path needs no id
		if e.steps >= maxSteps {
			return paths, false
		}
		if path, ok := e.result(f.body); ok && kindOfName(path) != File {
			paths = append(paths, path)
		}
	}
	return paths, len(paths) > 0
}

// result returns what statements return.
func (e *evaluator) result(body []js.IStmt) (string, bool) {
	for _, statement := range body {
		switch s := statement.(type) {
		case *js.ReturnStmt:
			return e.value(s.Value)
		case *js.BlockStmt:
			return e.result(s.List)
		case *js.IfStmt:
			if holds, _ := e.value(s.Cond); holds != "" {
				return e.result([]js.IStmt{s.Body})
			}
		}
	}
	return "", false
}

// value reports false for what is undefined, or not understood.
func (e *evaluator) value(node js.INode) (string, bool) {
	if e.steps++; e.steps >= maxSteps {
		return "", false
	}
	switch n := ungrouped(node).(type) {
	case *js.Var:
		return e.id, e.id != "" && nameOf(n) == e.name
	case *js.DotExpr:
		_, name := propertyOf(n)
		return "", name == "p" // the public path, which is added later
	case *js.CondExpr:
		if holds, _ := e.value(n.Cond); holds != "" {
			return e.value(n.X)
		}
		return e.value(n.Y)
	case *js.IndexExpr:
		table, isTable := ungrouped(n.X).(*js.ObjectExpr)
		if key, ok := e.value(n.Y); ok && isTable {
			return literalOf(e.index(table)[key])
		}
		return "", false
	case *js.BinaryExpr:
		return e.binary(n)
	default:
		return literalOf(n)
	}
}

func (e *evaluator) binary(n *js.BinaryExpr) (string, bool) {
	const longest = 2 << 10
	x, xOK := e.value(n.X)
	if n.Op == js.OrToken && xOK && x != "" {
		return x, true
	}
	y, yOK := e.value(n.Y)
	switch {
	case n.Op == js.OrToken:
		return y, yOK
	case n.Op == js.AddToken && xOK && yOK && len(x)+len(y) <= longest:
		return x + y, true
	case isComparison(n) && xOK && yOK && x == y:
		return "true", true
	default:
		return "", false
	}
}

func (e *evaluator) index(table *js.ObjectExpr) map[string]js.IExpr {
	if e.tables[table] == nil {
		e.tables[table] = map[string]js.IExpr{}
		for i, key := range keysOf(table) {
			e.tables[table][key] = table.List[i].Value
		}
	}
	return e.tables[table]
}

// survey is a js.IVisitor that finds the ids in a formula, and whether it is one.
type survey struct {
	ids       []string
	namesFile bool
	steps     *int
	depth     int
}

// Enter implements js.IVisitor.
func (s *survey) Enter(node js.INode) js.IVisitor {
	if *s.steps++; s.depth == maxDepth {
		*s.steps = maxSteps
	}
	if *s.steps >= maxSteps {
		return nil
	}
	s.depth++
	switch n := node.(type) {
	case *js.ObjectExpr:
		s.ids = append(s.ids, keysOf(n)...)
	case *js.BinaryExpr:
		for _, side := range []js.IExpr{n.X, n.Y} {
			if id, ok := literalOf(side); ok && isComparison(n) {
				s.ids = append(s.ids, id)
			}
		}
	case *js.LiteralExpr:
		text, _ := stringOf(n)
		s.namesFile = s.namesFile || kindOfName(text) != File
	}
	return s
}

// Exit implements js.IVisitor.
func (s *survey) Exit(js.INode) { s.depth-- }

func isComparison(n *js.BinaryExpr) bool { return n.Op == js.EqEqEqToken || n.Op == js.EqEqToken }

func ungrouped(node js.INode) js.INode {
	for {
		group, ok := node.(*js.GroupExpr)
		if !ok {
			return node
		}
		node = group.X
	}
}

// literalOf returns a string, or a number as JavaScript would write it. A minifier writes 1000 as 1e3.
func literalOf(node js.INode) (string, bool) {
	if n, ok := node.(*js.LiteralExpr); ok && js.IsNumeric(n.TokenType) {
		number, err := strconv.ParseFloat(string(n.Data), 64)
		return strconv.FormatFloat(number, 'f', -1, 64), err == nil
	}
	return stringOf(node)
}

// keysOf has a key for each property. It is empty if it is not written out.
func keysOf(object *js.ObjectExpr) []string {
	keys := make([]string, len(object.List))
	for i, property := range object.List {
		if property.Name == nil {
			continue
		}
		var ok bool
		if keys[i], ok = literalOf(&property.Name.Literal); !ok {
			keys[i] = string(property.Name.Literal.Data) // an identifier
		}
	}
	return keys
}
