package txtriage.ycsb;

import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.Vector;
import java.util.function.Supplier;
import site.ycsb.ByteArrayByteIterator;
import site.ycsb.ByteIterator;
import site.ycsb.DB;
import site.ycsb.DBException;
import site.ycsb.Status;
import txtriage.CallOptions;
import txtriage.Client;
import txtriage.ClientOptions;
import txtriage.ConnectionException;
import txtriage.Reader;
import txtriage.TransactionException;
import txtriage.Type;

/**
 * YCSB on the kv workload. A record is one row, whose value lists its fields. Each of YCSB's
 * threads has a connection, and the table's name is ignored.
 */
public final class KvBinding extends DB {
  private static final Type RECORD =
      Type.parse(
          """
          {"list": {"struct": [{"name": "name", "type": "text"},
                               {"name": "value", "type": "bytes"}]}}""");

  private Client client;
  private List<Integer> shards;

  @Override
  public void init() throws DBException {
    try {
      ClientOptions options =
          new ClientOptions(getProperties().getProperty("txtriage.host", "127.0.0.1"));
      SealingProperties.of(getProperties()).ifPresent(options::sealing);
      String port = getProperties().getProperty("txtriage.port");
      client = Client.connect(port == null ? options : options.port(Integer.parseInt(port)));
      client.signature("put_fields");
      shards = client.shards();
    } catch (ConnectionException.Access cause) {
      cleanup();
      throw new DBException(cause.getMessage());
    } catch (ConnectionException | IllegalArgumentException cause) {
      cleanup();
      throw new DBException("no kv server at txtriage.host: " + cause.getMessage());
    }
  }

  @Override
  public void cleanup() {
    if (client != null) {
      client.close();
    }
  }

  @Override
  public Status read(
      String table, String key, Set<String> fields, Map<String, ByteIterator> result) {
    return attempt(
        () -> {
          byte[] value = (byte[]) client.call("get", Map.of("key", key)).get("value");
          if (value == null) {
            return Status.NOT_FOUND;
          }
          unpack(value, fields, result);
          return Status.OK;
        });
  }

  /** A scan takes several transactions if it exceeds one result, or there are several servers. */
  @Override
  public Status scan(
      String table,
      String startKey,
      int count,
      Set<String> fields,
      Vector<HashMap<String, ByteIterator>> result) {
    return attempt(
        () -> {
          List<Map<?, ?>> rows = new ArrayList<>();
          for (int partition : shards) {
            scanShard(partition, startKey, count, rows);
          }
          if (shards.size() > 1) {
            rows.sort(
                Comparator.comparing(row -> (byte[]) row.get("key"), Arrays::compareUnsigned));
          }
          for (Map<?, ?> row : rows.subList(0, Math.min(count, rows.size()))) {
            HashMap<String, ByteIterator> values = new HashMap<>();
            unpack((byte[]) row.get("value"), fields, values);
            result.add(values);
          }
          return Status.OK;
        });
  }

  private void scanShard(int partition, Object start, int count, List<Map<?, ?>> rows) {
    String procedure = shards.size() > 1 ? "scan_shard" : "scan";
    CallOptions there = CallOptions.DEFAULT.withPartition(partition);
    for (int left = count; left > 0 && start != null; ) {
      Map<String, Object> page =
          client.call(procedure, Map.of("start", start, "limit", left), there);
      for (Object row : (List<?>) page.get("rows")) {
        rows.add((Map<?, ?>) row);
        left--;
      }
      start = page.get("next");
    }
  }

  /** The server merges the fields into the record, in one transaction. */
  @Override
  public Status update(String table, String key, Map<String, ByteIterator> values) {
    return write("put_fields", Map.of("key", key, "fields", listed(values)));
  }

  @Override
  public Status insert(String table, String key, Map<String, ByteIterator> values) {
    return write("put", Map.of("key", key, "value", RECORD.encode(listed(values))));
  }

  @Override
  public Status delete(String table, String key) {
    return attempt(
        () -> {
          boolean existed = (Boolean) client.call("delete", Map.of("key", key)).get("existed");
          return existed ? Status.OK : Status.NOT_FOUND;
        });
  }

  private Status write(String procedure, Map<String, ?> arguments) {
    return attempt(
        () -> {
          client.call(procedure, arguments);
          return Status.OK;
        });
  }

  private static Status attempt(Supplier<Status> operation) {
    try {
      return operation.get();
    } catch (TransactionException | IllegalArgumentException cause) {
      System.err.println("txtriage: " + cause.getMessage());
      return Status.ERROR;
    }
  }

  private static List<Map<String, Object>> listed(Map<String, ByteIterator> values) {
    List<Map<String, Object>> fields = new ArrayList<>();
    values.forEach((name, value) -> fields.add(Map.of("name", name, "value", value.toArray())));
    return fields;
  }

  /**
   * Null stands for all fields. Scans spend much of their time here, so the values stay where they
   * are, which RECORD.decode would copy into a map each.
   */
  private static void unpack(byte[] value, Set<String> wanted, Map<String, ByteIterator> result) {
    Reader in = new Reader(value);
    for (int left = in.count(); left > 0; left--) {
      int nameBytes = in.count();
      String name = new String(value, in.skip(nameBytes), nameBytes, StandardCharsets.UTF_8);
      int valueBytes = in.count();
      int start = in.skip(valueBytes);
      if (wanted == null || wanted.contains(name)) {
        result.put(name, new ByteArrayByteIterator(value, start, valueBytes));
      }
    }
  }
}
