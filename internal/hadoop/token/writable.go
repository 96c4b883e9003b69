package token

import (
	"errors"
	"math/bits"
)

var errTruncated = errors.New("it is cut short or damaged")

// appendVint appends v in the format of Hadoop's WritableUtils.writeVLong.
func appendVint(b []byte, v int64) []byte {
	if v >= -112 && v <= 127 {
		return append(b, byte(v))
	}
	mark := byte(0x90)
	if v < 0 {
		mark, v = 0x88, ^v
	}
	n := (bits.Len64(uint64(v)) + 7) / 8
	b = append(b, mark-byte(n))
	for i := n - 1; i >= 0; i-- {
		b = append(b, byte(v>>(8*i)))
	}
	return b
}

func appendText[T string | []byte](b []byte, text T) []byte {
	return append(appendVint(b, int64(len(text))), text...)
}

// A decoder reads Hadoop's Writable encodings. After a failure, which it keeps,
// it returns zero values.
type decoder struct {
	rest []byte
	err  error
}

func (d *decoder) take(n int64) []byte {
	if d.err != nil || n < 0 || n > int64(len(d.rest)) {
		d.err = errTruncated
		return nil
	}
	b := d.rest[:n:n]
	d.rest = d.rest[n:]
	return b
}

func (d *decoder) vint() int64 {
	first := d.take(1)
	if d.err != nil {
		return 0
	}
	mark := int64(int8(first[0]))
	if mark >= -112 {
		return mark
	}
	n, flip := -112-mark, int64(0)
	if mark < -120 {
		n, flip = -120-mark, -1
	}
	var v int64
	for _, b := range d.take(n) {
		v = v<<8 | int64(b)
	}
	return v ^ flip
}

func (d *decoder) bytes() []byte { return d.take(d.vint()) }
func (d *decoder) text() string  { return string(d.bytes()) }
