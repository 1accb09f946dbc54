package main

import (
	"fmt"
	"io"
	"strings"
	"time"
)

// A table is Markdown.
type table struct{ out io.Writer }

// table starts one whose first so many columns hold words, and the others numbers.
func (b bench) table(title string, words int, columns ...string) table {
	t := table{b.out}
	fmt.Fprintf(t.out, "\n### %s\n\n", title)
	t.row(columns...)
	fmt.Fprintf(t.out, "|%s%s\n", strings.Repeat("---|", words), strings.Repeat("--:|", len(columns)-words))
	return t
}

func (t table) row(cells ...string) { fmt.Fprintf(t.out, "| %s |\n", strings.Join(cells, " | ")) }

func seconds(d time.Duration) string  { return fmt.Sprintf("%.1f", d.Seconds()) }
func ratio(a, b time.Duration) string { return fmt.Sprintf("%.2fx", a.Seconds()/b.Seconds()) }
func megabytes(bytes int64) string    { return fmt.Sprintf("%.0f", float64(bytes)/1e6) }
