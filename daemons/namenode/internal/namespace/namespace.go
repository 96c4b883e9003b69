package namespace

import (
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"
	lru "github.com/hashicorp/golang-lru/v2"
	"google.golang.org/protobuf/proto"

	"github.com/howdah-project/howdah/daemons/namenode/internal/statepb"
)

// Ids begin where HDFS's do, so that they look familiar in logs.
const (
	rootID = 16385
	// FirstBlock is the lowest id that a block is ever given.
	FirstBlock = 1<<30 + 1
	firstStamp = 1001
)

// Namespace is the part of the state that is also kept in memory.
type Namespace struct {
	cache  *cache
	header *statepb.Header
	rings  *statepb.KeyRings
}

// New returns a namespace that caches up to so many inodes, and as many names.
func New(cached int) (*Namespace, error) {
	inodes, err := lru.New[uint64, *statepb.Inode](cached)
	if err != nil {
		return nil, err
	}
	entries, err := lru.New[entryID, uint64](cached)
	if err != nil {
		return nil, err
	}
	return &Namespace{cache: &cache{inodes, entries}}, nil
}

// Load forgets what is in memory and starts from the store, which may be empty.
func (n *Namespace) Load(store pebble.Reader) error {
	n.cache.inodes.Purge()
	n.cache.entries.Purge()
	n.header, n.rings = new(statepb.Header), new(statepb.KeyRings)
	if _, err := n.View(store).get([]byte{headerSpace}, n.header); err != nil {
		return err
	}
	_, err := n.View(store).get([]byte{ringsSpace}, n.rings)
	return err
}

// View returns a view of the store, which holds all that has been applied.
func (n *Namespace) View(store pebble.Reader) View { return View{store, n.cache} }

// Header returns the namespace's identity and counters. It is empty before Format.
func (n *Namespace) Header() *statepb.Header { return n.header }

// Keys returns the token keys. There are none before the first RotateKeys.
func (n *Namespace) Keys() *statepb.KeyRings { return n.rings }

// An Outcome is what became of a command.
type Outcome struct {
	Result  *statepb.Result
	Refusal *Refusal
	Effects Effects
}

// Effects are the changes that soft state must follow, in the fields' order.
type Effects struct {
	// Blocks are new or changed.
	Blocks []*statepb.Block
	// Freed are the blocks that no longer exist.
	Freed []uint64
	// Leases are new or have changed hands.
	Leases []Lease
	// Closed are the files that no longer have a lease.
	Closed   []uint64
	DataNode *statepb.DataNode
	// Skipped is set if it changed, or the counter of block ids jumped.
	Skipped *statepb.Skipped
	// Keys is set if the token keys or the block pool changed.
	Keys bool
	// Garbage is set if a deleted subtree was queued for Reap.
	Garbage bool
}

// A Lease is an open file. Its holder is empty while the NameNode recovers it.
type Lease struct {
	File   uint64
	Holder string
}

// Apply runs a command and writes its changes to the batch, which is indexed.
// An error means that the replica cannot go on.
func (n *Namespace) Apply(batch *pebble.Batch, command []byte) (Outcome, error) {
	var cmd statepb.Command
	if err := proto.Unmarshal(command, &cmd); err != nil {
		return Outcome{}, fmt.Errorf("decode command: %w", err)
	}
	t := &tx{View: n.View(batch), ns: n, actor: cmd.Actor, now: cmd.Time}
	result, err := t.runOnce(&cmd)
	if err == nil {
		err = t.checkQuotas()
	}
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return Outcome{Refusal: refusal}, nil
	}
	if err == nil {
		err = t.commit(batch)
	}
	return Outcome{Result: result, Effects: t.effects}, err
}

// runOnce answers a repeated call from the retry cache. A refused call is not
// kept: it changed nothing, so it may run again.
func (t *tx) runOnce(cmd *statepb.Command) (*statepb.Result, error) {
	if len(cmd.Call) == 0 {
		return t.run(cmd)
	}
	generation := t.ns.header.RetryGeneration
	result := new(statepb.Result)
	for _, g := range [...]uint64{generation, generation - 1} {
		if found, err := t.get(retryKey(g, cmd.Call), result); found || err != nil {
			return result, err
		}
	}
	result, err := t.run(cmd)
	t.put(retryKey(generation, cmd.Call), result)
	return result, err
}

func (t *tx) run(cmd *statepb.Command) (*statepb.Result, error) {
	switch op := cmd.Op.(type) {
	case *statepb.Command_Format:
		return nil, t.format(op.Format)
	case *statepb.Command_Mkdirs:
		return nil, t.mkdirs(op.Mkdirs)
	case *statepb.Command_Delete:
		return answer(t.delete(op.Delete))
	case *statepb.Command_Rename:
		return answer(t.rename(op.Rename))
	case *statepb.Command_Create:
		return t.create(op.Create)
	case *statepb.Command_AddBlock:
		return t.addBlock(op.AddBlock)
	case *statepb.Command_Complete:
		return nil, t.complete(op.Complete)
	case *statepb.Command_Sync:
		return nil, t.sync(op.Sync)
	case *statepb.Command_AbandonBlock:
		return nil, t.abandonBlock(op.AbandonBlock)
	case *statepb.Command_Append:
		return t.append(op.Append)
	case *statepb.Command_NewStamp:
		return t.newStamp(op.NewStamp)
	case *statepb.Command_UpdatePipeline:
		return nil, t.updatePipeline(op.UpdatePipeline)
	case *statepb.Command_Truncate:
		return t.truncate(op.Truncate)
	case *statepb.Command_SetMode:
		return nil, t.setMode(op.SetMode)
	case *statepb.Command_SetOwner:
		return nil, t.setOwner(op.SetOwner)
	case *statepb.Command_SetTimes:
		return nil, t.setTimes(op.SetTimes)
	case *statepb.Command_SetReplication:
		return answer(t.setReplication(op.SetReplication))
	case *statepb.Command_SetQuota:
		return nil, t.setQuota(op.SetQuota)
	case *statepb.Command_BeginRecovery:
		return t.beginRecovery(op.BeginRecovery)
	case *statepb.Command_EndRecovery:
		return nil, t.endRecovery(op.EndRecovery)
	case *statepb.Command_Reap:
		return answer(t.reap(op.Reap))
	case *statepb.Command_Expire:
		t.expire()
	case *statepb.Command_RotateKeys:
		t.rotateKeys(op.RotateKeys)
	case *statepb.Command_CancelToken:
		t.put(cancelledKey(op.CancelToken.Identifier, op.CancelToken.Expires), nil)
	case *statepb.Command_SetDataNode:
		t.put(dataNodeKey(op.SetDataNode.Id), op.SetDataNode)
		t.effects.DataNode = op.SetDataNode
	case *statepb.Command_Advance:
		return t.advance(op.Advance)
	case *statepb.Command_ReleaseUnknown:
		t.putSkipped(nil)
	default:
		return nil, errors.New("unknown command: a newer release of Howdah wrote this log")
	}
	return nil, nil
}

func answer(done bool, err error) (*statepb.Result, error) { return &statepb.Result{Done: done}, err }
