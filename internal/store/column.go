package store

import "github.com/jackc/pgx/v5/pgtype"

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

func (c column[T]) Index(i int) any {
	var zero T
	if c[i] == zero {
		return nil
	}
	return c[i]
}

func (column[T]) IndexType() any {
	var zero T
	return zero
}
