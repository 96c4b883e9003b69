import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.util.Scanner;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FsShell;
import org.apache.hadoop.util.ToolRunner;

/** Runs each input line in Hadoop's shell, and prints its output, errors and exit code, each ended by NUL. */
public class PlayShell {
  public static void main(String[] args) throws Exception {
    PrintStream results = System.out;
    for (Scanner lines = new Scanner(System.in); lines.hasNextLine(); ) {
      ByteArrayOutputStream out = new ByteArrayOutputStream(), err = new ByteArrayOutputStream();
      System.setOut(new PrintStream(out, true));
      System.setErr(new PrintStream(err, true));
      int exit = ToolRunner.run(new Configuration(), new FsShell(), lines.nextLine().split(" "));
      FileSystem.closeAll(); // or the next command would get this one's -D settings
      results.print(out + "\0" + err + "\0" + (exit & 255) + "\0");
    }
    results.flush();
  }
}
