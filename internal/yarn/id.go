package yarn

import (
	"cmp"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/howdah-project/howdah/internal/hadoop/yarnpb"
)

// AppID names an application.
type AppID struct {
	Timestamp int64
	Sequence  int32
}

// AttemptID names one run of an application's ApplicationMaster, from 1.
type AttemptID struct {
	App    AppID
	Number int32
}

// ContainerID names a container.
type ContainerID struct {
	Attempt AttemptID
	// The ResourceManager's epoch is in the bits from EpochShift up.
	ID int64
}

// EpochShift is the width of a container's sequence number.
const EpochShift = 40

// AppIDOf converts from the protobuf form.
func AppIDOf(p *yarnpb.ApplicationIdProto) AppID { return AppID{p.GetClusterTimestamp(), p.GetId()} }

// AttemptIDOf converts from the protobuf form.
func AttemptIDOf(p *yarnpb.ApplicationAttemptIdProto) AttemptID {
	return AttemptID{AppIDOf(p.GetApplicationId()), p.GetAttemptId()}
}

// ContainerIDOf converts from the protobuf form.
func ContainerIDOf(p *yarnpb.ContainerIdProto) ContainerID {
	return ContainerID{AttemptIDOf(p.GetAppAttemptId()), p.GetId()}
}

// Proto returns the protobuf form.
func (id AppID) Proto() *yarnpb.ApplicationIdProto {
	return &yarnpb.ApplicationIdProto{Id: &id.Sequence, ClusterTimestamp: &id.Timestamp}
}

// Proto returns the protobuf form.
func (id AttemptID) Proto() *yarnpb.ApplicationAttemptIdProto {
	return &yarnpb.ApplicationAttemptIdProto{ApplicationId: id.App.Proto(), AttemptId: &id.Number}
}

// Proto returns the protobuf form.
func (id ContainerID) Proto() *yarnpb.ContainerIdProto {
	return &yarnpb.ContainerIdProto{AppAttemptId: id.Attempt.Proto(), Id: &id.ID}
}

// Epoch returns the epoch of the ResourceManager that granted the container.
func (id ContainerID) Epoch() int64 { return id.ID >> EpochShift }

// Compare orders applications by age.
func (id AppID) Compare(o AppID) int {
	return cmp.Or(cmp.Compare(id.Timestamp, o.Timestamp), cmp.Compare(id.Sequence, o.Sequence))
}

// Compare orders containers by application, attempt and age.
func (id ContainerID) Compare(o ContainerID) int {
	return cmp.Or(id.Attempt.App.Compare(o.Attempt.App), cmp.Compare(id.Attempt.Number, o.Attempt.Number), cmp.Compare(id.ID, o.ID))
}

// Digits returns the id without its prefix, as MapReduce's ids contain it.
func (id AppID) Digits() string { return fmt.Sprintf("%d_%04d", id.Timestamp, id.Sequence) }

func (id AppID) String() string { return "application_" + id.Digits() }

func (id AttemptID) String() string {
	return fmt.Sprintf("appattempt_%s_%06d", id.App.Digits(), id.Number)
}

func (id ContainerID) String() string {
	var epoch string
	if id.Epoch() > 0 {
		epoch = fmt.Sprintf("e%02d_", id.Epoch())
	}
	return fmt.Sprintf("container_%s%s_%02d_%06d", epoch, id.Attempt.App.Digits(), id.Attempt.Number, id.ID&(1<<EpochShift-1))
}

// numbers parses n numbers that are joined by underscores.
func numbers(s string, n int) ([]int64, bool) {
	var values []int64
	for field := range strings.SplitSeq(s, "_") {
		v, err := strconv.ParseUint(field, 10, 63)
		if err != nil {
			return nil, false
		}
		values = append(values, int64(v))
	}
	return values, len(values) == n
}

// ParseAppID reads an application's id, or MapReduce's name for the same job.
func ParseAppID(s string) (AppID, error) {
	prefix, digits, _ := strings.Cut(s, "_")
	v, ok := numbers(digits, 2)
	if !ok || prefix != "application" && prefix != "job" || v[1] != int64(int32(v[1])) {
		return AppID{}, fmt.Errorf("%q is not a job id, which looks like application_1700000000000_0001", s)
	}
	return AppID{v[0], int32(v[1])}, nil
}

// ParseContainerID is the inverse of ContainerID.String.
func ParseContainerID(s string) (ContainerID, error) {
	digits, hasEpoch := strings.CutPrefix(s, "container_e")
	if !hasEpoch {
		digits = "0_" + strings.TrimPrefix(s, "container_")
	}
	v, ok := numbers(digits, 5)
	if !ok {
		return ContainerID{}, fmt.Errorf("%q is not a container id", s)
	}
	return ContainerID{AttemptID{AppID{v[1], int32(v[2])}, int32(v[3])}, v[0]<<EpochShift | v[4]}, nil
}

// Endpoint returns a NodeManager's host:port.
func Endpoint(node *yarnpb.NodeIdProto) string {
	return net.JoinHostPort(node.GetHost(), strconv.Itoa(int(node.GetPort())))
}
