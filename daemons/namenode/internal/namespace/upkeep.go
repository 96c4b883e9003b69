package namespace

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/howdah-project/howdah/daemons/namenode/internal/statepb"
)

// rootGroup is the group of a new namespace's directories. It grants nothing.
const rootGroup = "supergroup"

func (t *tx) format(op *statepb.Format) error {
	if t.ns.header.BlockPool != "" {
		return nil
	}
	h := t.counters()
	h.BlockPool, h.RetryGeneration = op.BlockPool, 1
	h.LastInode, h.LastBlock, h.LastStamp = rootID, FirstBlock-1, firstStamp-1
	t.effects.Keys = true

	root := newDirectory()
	root.Id, root.Owner, root.Group, root.Mode, root.Modified = rootID, t.actor.GetUser(), rootGroup, 0o755, t.now
	if _, err := t.add(t.track(nil, root), "tmp", 0o1777, newDirectory()); err != nil {
		return err
	}
	homes, err := t.add(root, "user", 0o755, newDirectory())
	if err != nil {
		return err
	}
	_, err = t.add(homes, t.actor.GetUser(), 0o700, newDirectory())
	return err
}

func (t *tx) expire() {
	h := t.counters()
	t.removeRange(key(retrySpace, 0), key(retrySpace, h.RetryGeneration))
	h.RetryGeneration++
	t.removeRange(key(cancelledSpace, 0), key(cancelledSpace, uint64(max(t.now, 1))))
}

func (t *tx) rotateKeys(op *statepb.RotateKeys) {
	t.rings = proto.CloneOf(t.ns.rings)
	t.rings.Rotated, t.rings.Version = t.now, max(t.rings.Version+1, uint64(max(t.now, 0)))
	t.rings.Delegation = t.rotate(t.rings.Delegation, op.Delegation, op.DropBefore)
	t.rings.Block = t.rotate(t.rings.Block, op.Block, op.DropBefore)
	t.put([]byte{ringsSpace}, t.rings)
	t.effects.Keys = true
}

func (t *tx) rotate(ring []*statepb.Key, secrets [][]byte, dropBefore int64) []*statepb.Key {
	for _, secret := range secrets {
		id := uint32(1)
		if len(ring) > 0 {
			id = ring[len(ring)-1].Id + 1
		}
		if len(ring) > 1 {
			SigningKey(ring).Retired = t.now
		}
		ring = append(ring, &statepb.Key{Id: id, Secret: secret})
	}
	return slices.DeleteFunc(ring, func(k *statepb.Key) bool { return k.Retired != 0 && k.Retired < dropBefore })
}

// SigningKey returns the key that signs new tokens, of a ring with two or more.
func SigningKey(ring []*statepb.Key) *statepb.Key { return ring[len(ring)-2] }
