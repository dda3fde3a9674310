// usage: java Scenes monitor|gc VICTIM
//        java Scenes serve PORT
import com.sun.net.httpserver.HttpServer;
import java.net.InetSocketAddress;
import java.util.concurrent.Executors;

public class Scenes {
  static final Object ledger = new Object();
  static volatile long turns;
  static Object[] kept;

  interface Step {
    void run() throws InterruptedException;
  }

  static void repeat(String name, Step step) {
    new Thread(() -> {
      try {
        while (true) step.run();
      } catch (InterruptedException stop) {
        Thread.currentThread().interrupt();
      }
    }, name).start();
  }

  static void contend(String victim) {
    repeat(victim, () -> {
      synchronized (ledger) {
        turns++;
      }
      Thread.sleep(1);
    });
    repeat("holder", () -> {
      long seen;
      synchronized (ledger) {
        Thread.sleep(100);
        seen = turns;
      }
      while (turns == seen) Thread.sleep(1);
    });
  }

  static void collect(String victim) {
    kept = new Object[1_000_000];
    for (int i = 0; i < kept.length; i++) kept[i] = new int[2];
    repeat(victim, () -> turns++);
    repeat("collector", () -> {
      System.gc();
      Thread.sleep(10);
    });
  }

  static void serve(int port) throws Exception {
    HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", port), 0);
    server.setExecutor(Executors.newFixedThreadPool(4));
    server.createContext("/", exchange -> {
      exchange.sendResponseHeaders(200, -1);
      exchange.close();
    });
    server.start();
  }

  public static void main(String[] words) throws Exception {
    switch (words[0]) {
      case "monitor" -> contend(words[1]);
      case "gc" -> collect(words[1]);
      default -> serve(Integer.parseInt(words[1]));
    }
    while (!words[0].equals("serve") && turns < 3) Thread.sleep(10);
    System.err.println("ready");
  }
}
