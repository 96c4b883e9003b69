package hdfs

import (
	"testing"
	"time"

	"github.com/howdah-project/howdah/internal/hadoop/hdfspb"
)

func TestReplicasAreTriedLocalFirstAndSuspectLast(t *testing.T) {
	b := new(hdfspb.LocatedBlockProto)
	for _, name := range []string{"a", "b", "c", "d"} {
		b.Locs = append(b.Locs, &hdfspb.DatanodeInfoProto{Id: &hdfspb.DatanodeIDProto{DatanodeUuid: &name, HostName: &name, IpAddr: new("ip of " + name)}})
	}
	for local, want := range map[string]string{"": "bcda", "c": "cbda", "ip of d": "dbca", "a": "bcda"} {
		c := &Client{config: Config{LocalAddress: local}}
		c.suspects.Store("a", time.Now())
		c.suspects.Store("b", time.Now().Add(-2*suspectFor))
		var got string
		for _, node := range c.ranked(b) {
			got += node.Id.GetDatanodeUuid()
		}
		if got != want {
			t.Errorf("on %q the order is %s, want %s", local, got, want)
		}
	}
}
