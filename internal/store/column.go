package store

import (
	"time"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgtype/zeronull"
)

// column is one field of many rows, sent as an array in which a zero value is NULL.
type column[T comparable] []T

// columnOf leaves out trailing NULLs, which unnest puts back. In most batches most columns are empty.
func columnOf[R any, T comparable](rows []R, field func(R) T) column[T] {
	var zero T
	end := len(rows)
	for end > 0 && field(rows[end-1]) == zero {
		end--
	}
	values := make(column[T], end)
	for i := range values {
		values[i] = field(rows[i])
	}
	return values
}

func (c column[T]) Dimensions() []pgtype.ArrayDimension {
	return []pgtype.ArrayDimension{{Length: int32(len(c)), LowerBound: 1}}
}

// Index returns the common types as pointers that pgx encodes directly, which spares an allocation each.
func (c column[T]) Index(i int) any {
	var zero T
	if c[i] == zero {
		return nil
	}
	switch cell := any(&c[i]).(type) {
	case *int64:
		return (*zeronull.Int8)(cell)
	case *time.Time:
		return (*zeronull.Timestamptz)(cell)
	case *string:
		return (*textCell)(cell)
	}
	return c[i]
}

type textCell string

func (t *textCell) TextValue() (pgtype.Text, error) {
	return pgtype.Text{String: string(*t), Valid: true}, nil
}

func (column[T]) IndexType() any {
	var zero T
	return zero
}
