<?xml version="1.0" encoding="UTF-8"?>
<!-- The Java libraries that the tests run. tools/environments.py copies each profile's into a folder. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>skipstone</groupId>
  <artifactId>test-libraries</artifactId>
  <version>1</version>
  <packaging>pom</packaging>

  <properties>
    <iceberg.version>1.11.0</iceberg.version>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.xerial</groupId>
      <artifactId>sqlite-jdbc</artifactId>
      <version>3.54.1.0</version>
    </dependency>
  </dependencies>

  <profiles>
    <profile>
      <id>spark</id>
      <dependencies>
        <dependency>
          <groupId>org.apache.iceberg</groupId>
          <artifactId>iceberg-spark-runtime-4.1_2.13</artifactId>
          <version>${iceberg.version}</version>
        </dependency>
      </dependencies>
    </profile>
    <profile>
      <id>catalog</id>
      <dependencies>
        <dependency>
          <groupId>org.apache.iceberg</groupId>
          <artifactId>iceberg-core</artifactId>
          <version>${iceberg.version}</version>
        </dependency>
        <dependency>
          <groupId>org.apache.iceberg</groupId>
          <artifactId>iceberg-core</artifactId>
          <version>${iceberg.version}</version>
          <classifier>tests</classifier>
        </dependency>
        <dependency>
          <groupId>org.apache.iceberg</groupId>
          <artifactId>iceberg-aws</artifactId>
          <version>${iceberg.version}</version>
        </dependency>
        <dependency>
          <groupId>org.apache.iceberg</groupId>
          <artifactId>iceberg-aws-bundle</artifactId>
          <version>${iceberg.version}</version>
        </dependency>
        <dependency>
          <groupId>org.eclipse.jetty.ee10</groupId>
          <artifactId>jetty-ee10-servlet</artifactId>
          <version>12.1.15</version>
        </dependency>
      </dependencies>
    </profile>
  </profiles>
</project>
