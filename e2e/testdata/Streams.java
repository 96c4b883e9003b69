// Streams drives one output stream of the stock HDFS client. It reads a command
// from each line of its input, and answers each with one line.

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.zip.CRC32;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

public final class Streams {
  public static void main(String[] args) throws Exception {
    byte[] source = Files.readAllBytes(Paths.get(args[0]));
    FileSystem fs = FileSystem.get(new Configuration());
    FSDataOutputStream out = null;
    BufferedReader commands = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = commands.readLine()) != null; ) {
      String[] words = line.split(" ");
      String answer = "ok";
      switch (words[0]) {
        case "create" -> out = fs.create(new Path(words[1]));
        case "append" -> out = fs.append(new Path(words[1]));
        case "write" -> { // the source's bytes, until the file has this length
          int at = (int) out.getPos();
          out.write(source, at, Integer.parseInt(words[1]) - at);
        }
        case "hflush" -> out.hflush();
        case "hsync" -> out.hsync();
        case "close" -> out.close();
        case "read" -> {
          try (FSDataInputStream in = fs.open(new Path(words[1]))) {
            byte[] data = in.readAllBytes();
            in.readFully(data.length / 3, data, data.length / 3, data.length / 2);
            CRC32 crc = new CRC32();
            crc.update(data);
            answer = data.length + " " + crc.getValue();
          }
        }
        default -> throw new IllegalArgumentException(line);
      }
      System.out.println(answer);
    }
  }
}
