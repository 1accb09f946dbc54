package module

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
)

// treeDepth finds the depth of a syntax tree.
type treeDepth struct{ now, most int }

func (d *treeDepth) Enter(hclsyntax.Node) hcl.Diagnostics {
	d.now++
	d.most = max(d.most, d.now)
	return nil
}

func (d *treeDepth) Exit(hclsyntax.Node) hcl.Diagnostics {
	d.now--
	return nil
}

// agreesWithHCL holds a measurement against HCL's own lexer and parser, as code and as a template.
// It reports whether the text is a valid expression.
func agreesWithHCL(t *testing.T, src []byte) (valid bool) {
	t.Helper()
	check := func(m measurement, tokens hclsyntax.Tokens, tree hclsyntax.Node, diags hcl.Diagnostics) {
		t.Helper()
		const slack = 4 // the end of the text, and what a broken one ends in
		switch {
		case m.excess != "":
		case len(tokens) > m.tokens+slack:
			t.Fatalf("%q: counted %d tokens of %d", src, m.tokens, len(tokens))
		case diags.HasErrors():
		case m.broken && !utf8.Valid(src): // The lexer lets some such bytes pass in a name.
		case m.broken:
			t.Fatalf("%q is valid, but was found broken at %d", src, m.end)
		default:
			var depth treeDepth
			if _ = hclsyntax.Walk(tree, &depth); depth.most > 4*m.height+slack {
				t.Fatalf("%q: measured a height of %d, and the tree is %d deep", src, m.height, depth.most)
			}
		}
	}
	m := measureCode(src, inFile)
	if m.excess != "" {
		return false
	}
	tokens, _ := hclsyntax.LexConfig(src[:m.end], "", hcl.InitialPos)
	file, diags := hclsyntax.ParseConfig(src, "", hcl.InitialPos)
	check(m, tokens, file.Body.(*hclsyntax.Body), diags)
	expr, diags := hclsyntax.ParseExpression(src, "", hcl.InitialPos)
	check(measureCode(src, inValue), tokens, expr, diags)
	if valid = !diags.HasErrors() && utf8.Valid(src); valid {
		// A text that ends in the wrong mode would swallow this.
		const tail = "\n[[[[[[[[[[]]]]]]]]]]"
		if m := measureCode([]byte(string(src)+tail), inValue); m.height < 10 {
			t.Fatalf("%q hides what follows it", src)
		}
	}
	if m = measureTemplate(src); !m.stopped() {
		tokens, _ = hclsyntax.LexTemplate(src, "", hcl.InitialPos)
		expr, diags = hclsyntax.ParseTemplate(src, "", hcl.InitialPos)
		check(m, tokens, expr, diags)
	}
	return valid
}

var fragments = []string{
	`"`, `"`, `\`, "$", "$", "%", "{", "}", "${", "%{", "~", "${1}", "\n", "\n", "\r\n", "\r", " ", "E", "E\n", "<<E\n", "<<-E\r\n",
	"a", "é", "€", "\xff", "\ufeff", "\u00a0", "1", "e", ".", "-", "!", "?", ":", ",", "=", "[", "]", "(", ")", "*", "/", "#", "<",
	"%{if a}", "%{endif}", "%{for a in a}", "%{endfor}",
}

func TestMeasureAgreesWithHCL(t *testing.T) {
	t.Parallel()
	random, valid := rand.New(rand.NewPCG(1, 2)), 0
	for i := range 20_000 {
		var text strings.Builder
		for range random.IntN(7) {
			text.WriteString(fragments[random.IntN(len(fragments))])
		}
		frame := [][2]string{{"", ""}, {`"`, `"`}, {"<<E\n", "\nE\n"}, {"<<E\n", "E\n"}, {`"${`, `}"`}, {"a = ", "\n"}}[i%6]
		if agreesWithHCL(t, []byte(frame[0]+text.String()+frame[1])) {
			valid++
		}
	}
	if valid < 2000 {
		t.Errorf("only %d texts were valid", valid)
	}
}

func FuzzMeasure(f *testing.F) {
	for _, seed := range []string{
		"a = <<-E\n  $${b} ${c[*].d} %{ if e ~} f %{ endif }\n  E\n", `"a\"${"b"}%%{c}$"`, "{for k, v in a :\n k => !-v... if v}",
		"a \"b\" {\n c = 1.5e-3 /* d */ ? [e] : f(g) // h\n}", "a = b\xe6\"c", strings.Join(fragments, ""),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, src []byte) {
		if len(src) < 4096 {
			agreesWithHCL(t, src)
		}
	})
}

func FuzzMeasureJSON(f *testing.F) {
	for _, seed := range []string{`{"a": [1e3, "é", "\\", "${b}", null]}`, "[\"\u0600\", \",[[[\"]", "[\"\u0600\\\"\"]", "[\"\xed\"]"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, src []byte) {
		if _, err := admitFile(src, "a.tf.json"); err != nil {
			return
		}
		if _, diags := hcljson.ParseExpression(src, ""); diags.HasErrors() {
			t.Fatalf("%q was admitted, but HCL reads it otherwise: %v", src, diags)
		}
	})
}
