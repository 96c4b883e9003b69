//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	_ "github.com/howdah-project/howdah/internal/hadoop/commonpb"
	_ "github.com/howdah-project/howdah/internal/hadoop/hdfspb"
	_ "github.com/howdah-project/howdah/internal/hadoop/yarnpb"
)

// firstOwnField is the lowest number of the fields that Howdah adds to Hadoop's messages.
const firstOwnField = 1000

// TestProtosMatchHadoop compares every .proto file under internal/hadoop with
// the schema that is compiled into the stock client's jars.
func TestProtosMatchHadoop(t *testing.T) {
	t.Parallel()
	dump := filepath.Join(t.TempDir(), "hadoop.pb")
	script := peersScript(t)
	if out, err := exec.CommandContext(t.Context(), script, "hadoop3", filepath.Join(filepath.Dir(script), "DumpProtos.java"), "set", dump).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	var set descriptorpb.FileDescriptorSet
	b, err := os.ReadFile(dump)
	if err == nil {
		err = proto.Unmarshal(b, &set)
	}
	if err != nil {
		t.Fatal(err)
	}
	hadoop, err := protodesc.NewFiles(&set)
	if err != nil {
		t.Fatal(err)
	}

	paths, _ := filepath.Glob("../internal/hadoop/*/*.proto")
	if len(paths) == 0 {
		t.Fatal("found no .proto file")
	}
	for _, path := range paths {
		file, err := protoregistry.GlobalFiles.FindFileByPath(strings.TrimPrefix(path, "../"))
		if err != nil {
			t.Errorf("%s: its package must be imported by this test", path)
			continue
		}
		if !strings.HasPrefix(string(inHadoop(file.Package())), "hadoop.") {
			continue // what Howdah's own fields carry
		}
		schemaCheck{t, hadoop}.types(file)
	}
}

func inHadoop(name protoreflect.FullName) protoreflect.FullName {
	return protoreflect.FullName(strings.TrimPrefix(string(name), "howdah."))
}

type schemaCheck struct {
	*testing.T
	hadoop *protoregistry.Files
}

// types checks what a file or a message declares.
func (c schemaCheck) types(parent interface {
	Enums() protoreflect.EnumDescriptors
	Messages() protoreflect.MessageDescriptors
}) {
	for i := range parent.Enums().Len() {
		ours := parent.Enums().Get(i)
		found, _ := c.hadoop.FindDescriptorByName(inHadoop(ours.FullName()))
		if theirs, ok := found.(protoreflect.EnumDescriptor); ok {
			c.enum(ours, theirs)
		} else {
			c.Errorf("Hadoop has no enum %s", ours.FullName())
		}
	}
	for i := range parent.Messages().Len() {
		ours := parent.Messages().Get(i)
		found, _ := c.hadoop.FindDescriptorByName(inHadoop(ours.FullName()))
		if theirs, ok := found.(protoreflect.MessageDescriptor); ok {
			c.message(ours, theirs)
			c.types(ours)
		} else {
			c.Errorf("Hadoop has no message %s", ours.FullName())
		}
	}
}

func (c schemaCheck) enum(ours, theirs protoreflect.EnumDescriptor) {
	for i := range ours.Values().Len() {
		v := ours.Values().Get(i)
		if other := theirs.Values().ByName(v.Name()); other == nil || other.Number() != v.Number() {
			c.Errorf("in Hadoop, %s is not %d", v.FullName(), v.Number())
		}
	}
}

func (c schemaCheck) message(ours, theirs protoreflect.MessageDescriptor) {
	for i := range ours.Fields().Len() {
		f := ours.Fields().Get(i)
		other := theirs.Fields().ByNumber(f.Number())
		switch {
		case other == nil && f.Number() < firstOwnField:
			c.Errorf("Hadoop has no field %s", f.FullName())
		case other == nil && f.Cardinality() == protoreflect.Required:
			c.Errorf("%s is required, and stock clients do not know it", f.FullName())
		case other != nil && !proto.Equal(essence(f), essence(other)):
			c.Errorf("%s is {%v}, and in Hadoop {%v}", f.FullName(), essence(f), essence(other))
		}
	}
	for i := range theirs.RequiredNumbers().Len() {
		if n := theirs.RequiredNumbers().Get(i); ours.Fields().ByNumber(n) == nil {
			c.Errorf("the required field %s is left out", theirs.Fields().ByNumber(n).FullName())
		}
	}
}

// essence is a field's name, number, label, type, default and packing.
func essence(f protoreflect.FieldDescriptor) *descriptorpb.FieldDescriptorProto {
	p := protodesc.ToFieldDescriptorProto(f)
	p.TypeName = new(strings.TrimPrefix(p.GetTypeName(), ".howdah"))
	p.JsonName, p.OneofIndex, p.Options = nil, nil, &descriptorpb.FieldOptions{Packed: new(f.IsPacked())}
	return p
}
