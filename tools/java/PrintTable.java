import java.util.HexFormat;
import java.util.StringJoiner;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.Table;
import org.apache.iceberg.arrow.vectorized.ArrowReader;
import org.apache.iceberg.arrow.vectorized.ColumnVector;
import org.apache.iceberg.data.IcebergGenerics;
import org.apache.iceberg.hadoop.HadoopTables;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;

/**
 * Prints a table's rows as Iceberg's Java library reads them: PrintTable (vectorized | records) METADATA_FILE.
 *
 * <p>The vectorized reader is the one under Spark. It takes neither nested columns nor delete files.
 */
public class PrintTable {
  public static void main(String[] arguments) throws Exception {
    Table table = new HadoopTables(new Configuration()).load(arguments[1]);
    StringBuilder out = new StringBuilder();
    if (arguments[0].equals("records")) {
      try (var records = IcebergGenerics.read(table).build()) {
        records.forEach(record -> out.append(record).append('\n'));
      }
    } else {
      var fields = table.schema().columns();
      var scan = table.newScan();
      try (var reader = new ArrowReader(scan, 5000, false)) {
        var batches = reader.open(scan.planTasks());
        while (batches.hasNext()) {
          var batch = batches.next();
          for (int row = 0; row < batch.numRows(); row++) {
            StringJoiner line = new StringJoiner("|", "", "\n");
            for (int i = 0; i < fields.size(); i++) line.add(text(batch.column(i), row, fields.get(i).type()));
            out.append(line);
          }
        }
      }
    }
    System.out.print(out);
  }

  private static String text(ColumnVector column, int row, Type type) {
    if (column.isNullAt(row)) return "NULL";
    return switch (type.typeId()) {
      case BOOLEAN -> String.valueOf(column.getBoolean(row));
      case INTEGER, DATE -> String.valueOf(column.getInt(row));
      case LONG, TIME, TIMESTAMP -> String.valueOf(column.getLong(row));
      case FLOAT -> String.valueOf((long) column.getFloat(row));
      case DOUBLE -> String.valueOf((long) column.getDouble(row));
      case STRING -> column.getString(row);
      case DECIMAL -> {
        var decimal = (Types.DecimalType) type;
        yield column.getDecimal(row, decimal.precision(), decimal.scale()).toPlainString();
      }
      default -> HexFormat.of().withUpperCase().formatHex(column.getBinary(row));
    };
  }
}
