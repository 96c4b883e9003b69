package resourcemanager

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"
	"google.golang.org/protobuf/proto"

	"github.com/howdah-project/howdah/internal/api/computepb"
	"github.com/howdah-project/howdah/internal/hadoop/yarnpb"
)

// format is the newest version of the commands and records that this binary knows.
const format = 1

const (
	termKey   = "t"
	appPrefix = 'a'
)

func appKey(id *yarnpb.ApplicationIdProto) []byte {
	key := binary.BigEndian.AppendUint64([]byte{appPrefix}, uint64(id.GetClusterTimestamp()))
	return binary.BigEndian.AppendUint32(key, uint32(id.GetId()))
}

// store is the replicated state. A command's result is whether it was accepted.
type store struct {
	term *computepb.Term
}

func (s *store) Load(r pebble.Reader) error {
	s.term = &computepb.Term{}
	value, closer, err := r.Get([]byte(termKey))
	if errors.Is(err, pebble.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	defer closer.Close()
	return proto.Unmarshal(value, s.term)
}

func (s *store) Apply(b *pebble.Batch, index uint64, data []byte) (bool, error) {
	var command computepb.Command
	if err := proto.Unmarshal(data, &command); err != nil {
		return false, fmt.Errorf("decode command %d: %w", index, err)
	}
	switch kind := command.Kind.(type) {
	case *computepb.Command_Begin:
		if kind.Begin.Epoch != s.term.Epoch+1 {
			return false, nil
		}
		s.term = kind.Begin
		return true, put(b, []byte(termKey), s.term)
	case *computepb.Command_Save:
		if kind.Save.Epoch != s.term.Epoch {
			return false, nil
		}
		var err error
		for _, record := range kind.Save.Put {
			err = errors.Join(err, put(b, appKey(record.Submission.GetApplicationId()), record))
		}
		for _, id := range kind.Save.Remove {
			err = errors.Join(err, b.Delete(appKey(id), nil))
		}
		return true, err
	}
	return false, fmt.Errorf("command %d is of an unknown kind", index)
}

func put(b *pebble.Batch, key []byte, m proto.Message) error {
	value, err := proto.MarshalOptions{Deterministic: true}.Marshal(m)
	if err != nil {
		return err
	}
	return b.Set(key, value, nil)
}

func readApplications(r pebble.Reader) ([]*computepb.Application, error) {
	iter, err := r.NewIter(&pebble.IterOptions{LowerBound: []byte{appPrefix}, UpperBound: []byte{appPrefix + 1}})
	if err != nil {
		return nil, err
	}
	defer iter.Close()
	var records []*computepb.Application
	for iter.First(); iter.Valid(); iter.Next() {
		record := &computepb.Application{}
		if err := proto.Unmarshal(iter.Value(), record); err != nil {
			return nil, fmt.Errorf("decode application %x: %w", iter.Key(), err)
		}
		records = append(records, record)
	}
	return records, iter.Error()
}
