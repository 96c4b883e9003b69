package computepb

import "github.com/howdah-project/howdah/internal/hadoop/token"

// Token returns the key in the form that signs.
func (k *Key) Token() token.Key { return token.Key{ID: uint32(k.Id), Secret: k.Secret} }

// FindKey returns the key with the id, or token.ErrUnknownKey.
func FindKey(keys []*Key, id int32) (token.Key, error) {
	for _, k := range keys {
		if k.Id == id {
			return k.Token(), nil
		}
	}
	return token.Key{}, token.ErrUnknownKey
}
