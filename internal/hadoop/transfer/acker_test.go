package transfer

import (
	"net"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/howdah-project/howdah/internal/hadoop/hdfspb"
)

func TestASlowNodeIsWaitedForUnlessItsDiskHangs(t *testing.T) {
	for _, c := range []struct {
		name             string
		disk, downstream time.Duration
		dropped          bool
	}{
		{"slow disk", 45 * time.Second, 0, false},
		{"slow next node", 0, time.Hour, false},
		{"hung disk", time.Hour, 0, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			near, far := net.Pipe()
			sender, node := NewConn(near, nil, time.Minute), NewAcker(NewConn(far, nil, time.Minute))
			sender.silence = maxSilence
			var server sync.WaitGroup
			defer server.Wait()
			server.Go(func() {
				defer node.Stop()
				if p, err := node.ReadPacket(DefaultChecksum()); err == nil {
					_ = node.Storing(func() error { time.Sleep(c.disk); return nil })
					time.Sleep(c.downstream)
					_ = node.Ack(p.Seqno, []hdfspb.Status{hdfspb.Status_SUCCESS})
				}
			})
			began := time.Now()
			if err := sender.SendPacket(packetOf(DefaultChecksum(), 0, []byte("x"))); err != nil {
				t.Fatal(err)
			}
			bad := sender.ReadAck(0, make([]*hdfspb.DatanodeInfoProto, 1))
			if (bad != nil) != c.dropped || c.dropped && time.Since(began) > time.Minute {
				t.Errorf("%s: after %v: %v", c.name, time.Since(began), bad)
			}
		})
	}
}
