package txtriage.ycsb;

import java.io.IOException;
import java.nio.charset.CharacterCodingException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import java.util.Properties;
import java.util.stream.Stream;
import site.ycsb.DBException;
import txtriage.Sealing;

/** The properties that seal. YCSB prints its properties, so a password comes only from a file. */
final class SealingProperties {
  private SealingProperties() {}

  /** Empty if none of them is set. */
  static Optional<Sealing> of(Properties properties) throws DBException {
    String ca = properties.getProperty("txtriage.ca");
    String serverName = properties.getProperty("txtriage.server_name");
    String certificate = properties.getProperty("txtriage.certificate");
    String key = properties.getProperty("txtriage.key");
    String user = properties.getProperty("txtriage.user");
    String passwordFile = properties.getProperty("txtriage.password_file");
    if (Stream.of(ca, serverName, certificate, key, user, passwordFile).allMatch(p -> p == null)) {
      return Optional.empty();
    }
    if ((certificate == null) != (key == null) || (user == null) != (passwordFile == null)) {
      throw new DBException(
          "txtriage.certificate goes with txtriage.key, and txtriage.user with"
              + " txtriage.password_file");
    }
    Sealing sealing = new Sealing();
    if (ca != null) {
      sealing.ca(Path.of(ca));
    }
    if (serverName != null) {
      sealing.serverName(serverName);
    }
    if (certificate != null) {
      sealing.certificate(Path.of(certificate), Path.of(key));
    }
    if (user != null) {
      sealing.password(user, firstLine(passwordFile));
    }
    return Optional.of(sealing);
  }

  private static String firstLine(String file) throws DBException {
    try {
      return Files.readString(Path.of(file))
          .lines()
          .findFirst()
          .map(line -> line.replaceFirst("^\\uFEFF", ""))
          .filter(line -> !line.isEmpty())
          .orElseThrow(() -> new DBException(file + " has no password on its first line"));
    } catch (CharacterCodingException cause) {
      throw new DBException(file + " is not UTF-8");
    } catch (IOException cause) {
      throw new DBException("cannot read txtriage.password_file: " + cause);
    }
  }
}
