package token

import (
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/howdah-project/howdah/internal/hadoop/hdfspb"
)

// Access is a set of things that may be done with a block.
type Access uint8

// Bit n-1 stands for the AccessModeProto with the number n.
const (
	Read Access = 1 << iota
	Write
	// Copy allows sending a replica to another DataNode.
	Copy
	Replace
)

// Block is the identifier of a block token: a NameNode's word to DataNodes that
// a user may use one block for a while.
type Block struct {
	User    string
	Pool    string
	ID      uint64
	Access  Access
	Expires time.Time
}

// IssueBlock returns the signed token.
func (k Key) IssueBlock(b Block) Token {
	p := hdfspb.BlockTokenSecretProto{
		ExpiryDate: new(uint64(b.Expires.UnixMilli())), KeyId: &k.ID,
		UserId: &b.User, BlockPoolId: &b.Pool, BlockId: &b.ID,
	}
	for mode := hdfspb.AccessModeProto_READ; mode <= hdfspb.AccessModeProto_REPLACE; mode++ {
		if b.Access&accessOf(mode) != 0 {
			p.Modes = append(p.Modes, mode)
		}
	}
	identifier, _ := proto.Marshal(&p) // It has no required or validated field.
	return k.Issue(KindBlock, identifier)
}

func accessOf(mode hdfspb.AccessModeProto) Access { return 1 << (uint32(mode) - 1) }

// ParseBlock reads a block token's identifier, and returns it with the id of
// its key. It does not show that the token is genuine.
func ParseBlock(identifier []byte) (Block, uint32, error) {
	var p hdfspb.BlockTokenSecretProto
	if proto.Unmarshal(identifier, &p) != nil || p.KeyId == nil || p.BlockId == nil {
		return Block{}, 0, errors.New("no block token was presented")
	}
	b := Block{User: p.GetUserId(), Pool: p.GetBlockPoolId(), ID: p.GetBlockId(), Expires: time.UnixMilli(int64(p.GetExpiryDate()))}
	for _, mode := range p.Modes {
		b.Access |= accessOf(mode)
	}
	return b, p.GetKeyId(), nil
}

// VerifyBlock returns what a block token says, if one of the keys signed it.
func (ks Keys) VerifyBlock(t Token) (Block, error) {
	b, id, err := ParseBlock(t.Identifier)
	if err != nil {
		return Block{}, err
	}
	key, err := ks.Find(id)
	if err != nil {
		return Block{}, fmt.Errorf("block token: %w", err)
	}
	if !key.Signed(KindBlock, t) {
		return Block{}, errors.New("the block token's signature is wrong")
	}
	return b, nil
}

// Allows returns nil if the token grants the access to the block at this time.
func (b Block) Allows(pool string, id uint64, access Access, now time.Time) error {
	switch {
	case b.Pool != pool || b.ID != id:
		return fmt.Errorf("the token is for block %d of %q, not block %d of %q", b.ID, b.Pool, id, pool)
	case b.Access&access != access:
		return fmt.Errorf("the token of %q does not allow this use of block %d", b.User, id)
	case now.After(b.Expires):
		return fmt.Errorf("the token for block %d expired at %s", id, b.Expires.UTC().Format(time.RFC3339))
	}
	return nil
}
