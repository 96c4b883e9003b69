package jobs

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"math"
	mathrand "math/rand/v2"
	"path"
	"time"

	"github.com/howdah-project/howdah/hdfs"
	"github.com/howdah-project/howdah/mapreduce"
)

const (
	sampleDir    = "samples" // under the user's home
	sampleBlock  = 4 << 20
	sampleBlocks = 12
	sampleWords  = 200_000
)

// Sample counts the words of a generated text into a new folder, and returns
// when that is done. It writes the text the first time.
func Sample(ctx context.Context, confDir, tokenFile string) error {
	config, err := hdfs.LoadConfig(confDir, tokenFile)
	if err != nil {
		return err
	}
	files, err := hdfs.New(config)
	if err != nil {
		return err
	}
	defer files.Close()
	text := path.Join(sampleDir, "text.txt")
	if _, err = files.Stat(ctx, text); errors.Is(err, fs.ErrNotExist) {
		err = writeSample(ctx, files, text)
	}
	if err != nil {
		return fmt.Errorf("write the sample text: %w", err)
	}
	output := path.Join(sampleDir, "wordcount-"+time.Now().Format("20060102-150405.000"))
	run, err := mapreduce.Submit(ctx, WordCount(), mapreduce.Options{
		Inputs: []string{text}, Output: output, Reducers: 3, ConfDir: confDir, TokenFile: tokenFile,
	})
	if err != nil {
		return err
	}
	defer run.Close()
	_, err = run.Wait(ctx, nil)
	return err
}

// writeSample gives the file its name only when it is whole.
func writeSample(ctx context.Context, files *hdfs.Client, name string) error {
	draft := path.Join(path.Dir(name), "_"+rand.Text())
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		_ = files.RemoveAll(ctx, draft) // It is hidden, and gone already if all went well.
	}()
	w, err := files.Create(ctx, draft, hdfs.CreateOptions{BlockSize: sampleBlock})
	if err != nil {
		return err
	}
	defer w.Abort()
	rng := mathrand.New(mathrand.NewPCG(1, 1))
	for line := []byte(nil); w.Size() < sampleBlocks*sampleBlock-1<<10; {
		line = appendLine(line[:0], rng)
		if _, err := w.Write(line); err != nil {
			return err
		}
	}
	if err := w.Close(); err != nil {
		return err
	}
	if err := files.RenameNoReplace(ctx, draft, name); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// appendLine makes up words of syllables. As in real text, the commoner are shorter.
func appendLine(line []byte, rng *mathrand.Rand) []byte {
	const consonants, vowels = "bdfghklmnprstvz", "aeiou"
	for range 12 {
		for rank := int(math.Exp(rng.Float64() * math.Log(sampleWords))); rank > 0; rank /= len(consonants) * len(vowels) {
			line = append(line, consonants[rank/len(vowels)%len(consonants)], vowels[rank%len(vowels)])
		}
		line = append(line, ' ')
	}
	line[len(line)-1] = '\n'
	return line
}
