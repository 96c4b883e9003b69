package jobs

import (
	"encoding/binary"
	"iter"
	"math/bits"
	"strconv"

	"github.com/howdah-project/howdah/mapreduce"
)

// All returns the built-in jobs, for mapreduce.Main.
func All() []*mapreduce.Job { return []*mapreduce.Job{WordCount(), Sort()} }

// WordCount writes each word with its count. Words are separated by ASCII white space.
func WordCount() *mapreduce.Job {
	return &mapreduce.Job{Name: "wordcount", Map: emitWords, Combine: addCount, Reduce: writeCounts}
}

func emitWords(t *mapreduce.Task, lines iter.Seq[[]byte]) error {
	one := binary.LittleEndian.AppendUint64(nil, 1)
	for line := range lines {
		for len(line) > 0 {
			n := wordLength(line)
			if n > 0 {
				t.Emit(line[:n], one)
			}
			line = line[min(n+1, len(line)):]
		}
	}
	return nil
}

func addCount(_, acc, value []byte) []byte {
	binary.LittleEndian.PutUint64(acc, binary.LittleEndian.Uint64(acc)+binary.LittleEndian.Uint64(value))
	return acc
}

func writeCounts(t *mapreduce.Task, groups iter.Seq2[[]byte, mapreduce.Values]) error {
	var text []byte
	for word, values := range groups {
		var sum uint64
		for value := range values.All() {
			sum += binary.LittleEndian.Uint64(value)
		}
		text = strconv.AppendUint(text[:0], sum, 10)
		t.Emit(word, text)
	}
	return nil
}

// wordLength returns the index of the first white space, or the length.
func wordLength(text []byte) int {
	const ones = 0x0101010101010101
	n := 0
	// Eight bytes at a time, up to the first that is a space or below.
	for ; n+8 <= len(text); n += 8 {
		x := binary.LittleEndian.Uint64(text[n:])
		if low := (x - ones*(' '+1)) &^ x & (ones * 0x80); low != 0 {
			n += bits.TrailingZeros64(low) / 8
			break
		}
	}
	for n < len(text) && text[n] != ' ' && text[n]-'\t' > '\r'-'\t' {
		n++
	}
	return n
}

// Sort writes the lines unchanged, in byte order from the first part file to the last.
func Sort() *mapreduce.Job {
	return &mapreduce.Job{Name: "sort", Map: emitLines, Reduce: writeLines, TotalOrder: true}
}

func emitLines(t *mapreduce.Task, lines iter.Seq[[]byte]) error {
	for line := range lines {
		t.Emit(line, nil)
	}
	return nil
}

func writeLines(t *mapreduce.Task, groups iter.Seq2[[]byte, mapreduce.Values]) error {
	for line, copies := range groups {
		for range copies.All() {
			t.Emit(line, nil)
		}
	}
	return nil
}
