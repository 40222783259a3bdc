package report

import (
	"iter"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
)

// entries is a column of lists of names, with the values that go with them.
type entries struct {
	list   *array.List
	names  *array.String
	values *array.Float64
}

func entriesOf(r arrow.Record, names, values string) entries {
	return entries{column[*array.List](r, names), elements[*array.String](r, names), elements[*array.Float64](r, values)}
}

// column panics if the query does not give a column that name and type.
func column[A arrow.Array](r arrow.Record, name string) A {
	return r.Column(r.Schema().FieldIndices(name)[0]).(A)
}

func elements[A arrow.Array](r arrow.Record, name string) A {
	return column[*array.List](r, name).ListValues().(A)
}

// span yields the positions of row i's elements.
func span(list *array.List, i int) iter.Seq[int] {
	return func(yield func(int) bool) {
		start, end := list.ValueOffsets(i)
		for j := start; j < end && yield(int(j)); j++ {
		}
	}
}
