package yarn

import (
	"context"
	"crypto/tls"

	"google.golang.org/protobuf/proto"

	"github.com/howdah-project/howdah/internal/hadoop/conf"
	"github.com/howdah-project/howdah/internal/hadoop/rpc"
	"github.com/howdah-project/howdah/internal/hadoop/yarnpb"
	"github.com/howdah-project/howdah/internal/pki"
)

// The names of the protocols.
const (
	ClientProtocol    = "org.apache.hadoop.yarn.api.ApplicationClientProtocolPB"
	MasterProtocol    = "org.apache.hadoop.yarn.api.ApplicationMasterProtocolPB"
	ContainerProtocol = "org.apache.hadoop.yarn.api.ContainerManagementProtocolPB"
)

// The exit statuses of Hadoop's ContainerExitStatus.
const (
	ExitAborted      = -100 // released, or lost with its node
	ExitDisksFailed  = -101
	ExitPreempted    = -102
	ExitOverMemory   = -104
	ExitByMaster     = -105
	ExitByManager    = -106
	ExitAfterTheEnd  = -107
	ExitNeverStarted = -1000
)

// Blameless reports whether a container's end is not its application's fault.
// A full disk may be, and a job that fills one would otherwise start again for ever.
func Blameless(status int32) bool {
	return status == ExitAborted || status == ExitPreempted
}

// What the NodeManager tells a container, beyond what Hadoop's does.
const (
	// EnvSmall is set where disk.Room is to leave a small cluster's reserve.
	EnvSmall = "HOWDAH_SMALL_CLUSTER"
)

// Resource returns an amount in the protobuf form.
func Resource(memoryMiB, cores int64) *yarnpb.ResourceProto {
	return &yarnpb.ResourceProto{Memory: &memoryMiB, VirtualCores: new(int32(min(cores, 1<<31-1)))}
}

// TLS returns what a token's holder speaks beneath Hadoop's protocols to a
// server with the role, or nil if the cluster does not encrypt.
func TLS(cluster conf.Client, role string) (*tls.Config, error) {
	if !cluster.Encrypt {
		return nil, nil
	}
	config, err := pki.AnonymousTLS(cluster.CA, role)
	if err != nil {
		return nil, err
	}
	config.NextProtos = []string{pki.HadoopALPN}
	return config, nil
}

func call[Response any, P interface {
	*Response
	proto.Message
}](ctx context.Context, c *rpc.Client, method string, request proto.Message) (P, error) {
	response := P(new(Response))
	if err := c.Call(ctx, method, request, response); err != nil {
		return nil, err
	}
	return response, nil
}
